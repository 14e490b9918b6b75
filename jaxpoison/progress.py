"""The progress bar that long searches show."""

from tqdm import tqdm


def progress_bar(name: str, steps: int, shown: bool) -> tqdm:
    return tqdm(
        desc=name, total=steps, unit="step", mininterval=1, smoothing=0.1, disable=not shown
    )
