#pragma once

inline long twice(long value) {
    const long doubled = value * 2;
    return doubled;  // @twice
}
