"""Wall time with compilation told apart."""

import time
from typing import Any, Self

import jax.monitoring


class Stopwatch:
    """A context that counts its seconds, and those that JAX spent tracing and compiling."""

    def __enter__(self) -> Self:
        self._spans: list[tuple[float, float]] = []
        jax.monitoring.register_event_time_span_listener(self._record)
        self._started = time.perf_counter()
        self._stopped: float | None = None
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = time.perf_counter()
        jax.monitoring.unregister_event_time_span_listener(self._record)

    def _record(self, event: str, start_time: float, end_time: float, **_: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            self._spans.append((start_time, end_time))

    @property
    def seconds(self) -> float:
        return (self._stopped or time.perf_counter()) - self._started

    @property
    def compile_seconds(self) -> float:
        """The union of the spans, since traces nest."""
        total = reached = 0.0
        for start, end in sorted(self._spans):
            total += max(end - max(start, reached), 0)
            reached = max(reached, end)
        return total

    @property
    def run_seconds(self) -> float:
        return self.seconds - self.compile_seconds
