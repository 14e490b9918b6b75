"""The progress bar that long jobs show."""

from tqdm import tqdm


def progress_bar(name: str, steps: int, shown: bool, unit: str = "step") -> tqdm:
    return tqdm(desc=name, total=steps, unit=unit, mininterval=1, smoothing=0.1, disable=not shown)
