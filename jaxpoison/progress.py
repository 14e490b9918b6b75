"""The progress bar that long jobs show."""

from tqdm import tqdm

from jaxpoison.parallel.hosts import leads


def progress_bar(name: str, steps: int, shown: bool, unit: str = "step") -> tqdm:
    hidden = not (shown and leads())
    return tqdm(desc=name, total=steps, unit=unit, mininterval=1, smoothing=0.1, disable=hidden)
