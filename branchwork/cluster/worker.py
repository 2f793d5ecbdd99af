"""A worker process: it takes workflows and activities from one task queue until it is stopped."""

import asyncio
import logging
from collections.abc import Callable
from datetime import timedelta

from temporalio.worker import Worker

from branchwork.cluster.activities import Activities
from branchwork.cluster.connection import connect
from branchwork.cluster.worker_cache import OpenServices
from branchwork.cluster.workflow import RunWorkflow, StepWorkflow
from branchwork.config.settings import Settings
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError
from branchwork.journal.records import Records

GRACE_SECONDS = 60


async def serve(address: str, own: Settings, concurrency: int, notify: Callable[[str], None]) -> None:
    """When cancelled, it takes no new step, and gives those in flight `GRACE_SECONDS`."""
    # The SDK logs a traceback for each activity that is to be tried again; `Activities` has said why in one line.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    client, services = await connect(address), OpenServices(own, concurrency, notify)
    with Records(own.home, own.journal) as records:
        activities = Activities(records, own, services, notify)
        worker = Worker(
            client,
            task_queue=own.task_queue,
            workflows=[RunWorkflow, StepWorkflow],
            activities=[activities.schedule, activities.work],
            max_concurrent_activities=concurrency,
            max_heartbeat_throttle_interval=timedelta(seconds=5),
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
            graceful_shutdown_timeout=timedelta(seconds=GRACE_SECONDS),
        )
        running = asyncio.create_task(worker.run())
        notify(f"Working on the task queue {own.task_queue!r} at {address}, on up to {concurrency} subtasks at once.")
        try:
            await asyncio.shield(running)
        except RuntimeError as error:
            cause = one_line(str(error.__cause__ or error), 300)
            raise UsageError(f"Temporal refused this worker ({cause}); check the TEMPORAL_ variables") from None
        finally:
            if not running.done():
                notify(f"Stopping. Calls in flight have {GRACE_SECONDS} s to finish.")
                await worker.shutdown()
            await services.close()
