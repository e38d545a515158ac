import multiprocessing

import signals


def read_channels(first):
    for number in range(first, 8, 2):
        print(number, signals.gain(number))


workers = [multiprocessing.get_context("fork").Process(target=read_channels, args=(first,)) for first in (0, 1)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
