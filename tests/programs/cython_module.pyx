def apply(callback, int number):
    cdef int result = callback(number)
    return result + 1
