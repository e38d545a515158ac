"""Scales 1,024 numbers in C++."""

import scaling


def train_step(batch: list[float]) -> list[float]:
    scaled: list[float] = scaling.scale(batch, 0.5)
    return scaled


if __name__ == "__main__":
    print(f"The sum is {sum(train_step([float(number) for number in range(1024)]))}.")
