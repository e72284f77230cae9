"""Running tasks on a dask.distributed cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Cancelled, Progress

_CONNECT_S = 10


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of that scheduler, or None without an address."""
    if address is None:
        yield None
        return
    try:
        from dask.distributed import Client
    except ImportError:
        raise HolotomoError(
            "A cluster needs dask.distributed. Install it with: "
            "pip install 'napari-holotomo[cluster]'"
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HolotomoError(
            f"{address}: No Dask scheduler answers there. Check that it runs, and give its "
            "address as in tcp://HOST:8786."
        ) from error
    with client:
        yield client


def run(
    client: Any,
    tasks: Sequence[Callable[..., Any]],
    progress: Progress,
    on_answer: Callable[[int, Any], None] = lambda number, answer: None,
) -> list[Any]:
    """What each task returns, or a message if it could not end.

    `on_answer` gets each answer as it comes. The scheduler gives a lost worker's task to another.
    """
    from dask.distributed import KilledWorker

    futures = [client.submit(_on_worker, task, pure=False) for task in tasks]
    answers: dict[int, Any] = {}
    while len(answers) < len(futures):
        progress(len(answers), len(futures))
        waiting = {n: future for n, future in enumerate(futures) if n not in answers}
        for number, future in waiting.items():
            if future.done():
                try:
                    answers[number] = future.result()
                except KilledWorker:
                    answers[number] = "Every worker that took it died. Give them more memory."
                except HolotomoError:
                    raise
                except Exception as error:
                    raise HolotomoError(
                        f"The cluster could not go on ({type(error).__name__}: {error}). Check "
                        "that it runs and has this version of napari-holotomo, and run again."
                    ) from error
                on_answer(number, answers[number])
        time.sleep(0.1)
    return [answers[number] for number in range(len(futures))]


def _on_worker(task: Callable[..., Any]) -> Any:
    from dask.distributed import get_worker

    worker = get_worker()
    key = worker.get_current_task()

    def check_cancelled(done: int, total: int) -> None:
        """Dask cannot stop a thread, so the task itself checks whether it was cancelled."""
        state = worker.state.tasks.get(key)
        if state is None or state.state == "cancelled":
            raise Cancelled

    try:
        return task(check_cancelled)
    except Cancelled:
        return "It was cancelled. Run it again."
