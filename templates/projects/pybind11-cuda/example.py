"""Scales 1,024 numbers, on the GPU if there is one."""

import scaling


def train_step(batch: list[float]) -> list[float]:
    scaled: list[float] = scaling.scale(batch, 0.5)
    return scaled


def main() -> None:
    result = train_step([float(number) for number in range(1024)])
    print(f"The sum is {sum(result)}, from the {'GPU' if scaling.uses_gpu() else 'CPU'}.")


if __name__ == "__main__":
    main()
