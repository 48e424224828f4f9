"""Leases, and one job shared between processes."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select, update

from app.ingest.backlog import pending_under
from app.ingest.indexing import help_with, request_index, run_index
from app.ingest.scanning import scan
from app.jobs import shares
from app.jobs.claimants import Claimant
from app.jobs.leases import LeaseLost
from app.jobs.queue import cancel_job, get_job
from app.jobs.runner import follow
from app.storage import tables
from tests.pictures import png

pytestmark = pytest.mark.on("sqlite", "postgres")

COUNT = 24


def claimant(library, name=None):
    made = Claimant(library.service.database, library.service.data)
    made.name = name or made.name
    return made


def expire_leases(library):
    with library.service.database.write() as connection:
        connection.execute(update(tables.claimants).values(lease_until=0))


@pytest.fixture
def divided(library):
    """A leader on another machine, whose job has three shares that nobody has taken."""
    service = library.write({f"{seed}.png": png(seed) for seed in range(COUNT)}).service
    collection = service.collection("default")
    request_index(service, collection)
    lease = claimant(library, "leader@elsewhere").claim(set(), None)
    scan(service, collection, lease.pause)
    lease.divide(pending_under(collection.live), COUNT)
    return lease


def test_a_job_is_held_while_its_process_lives_or_its_lease_lasts(library):
    job = request_index(library.service, library.service.collection("default"))
    first, second = claimant(library), claimant(library, "abc@elsewhere")
    assert first.claim(set(), None).job_id == job.id
    assert second.claim(set(), None) is None
    first._presence.release()  # as the system does when a process is killed
    lease = second.claim(set(), None)
    assert (lease.job_id, claimant(library).claim(set(), None)) == (job.id, None)
    expire_leases(library)
    second.renew()
    assert claimant(library).claim(set(), None) is None
    expire_leases(library)
    assert follow(library.service, job.id).state == "done"
    assert second.holding([lease]) == []
    with pytest.raises(LeaseLost):
        lease.report(1, 2)


def test_helpers_split_a_job_and_describe_each_picture_once(library, divided, inferences):
    helpers = [claimant(library) for _ in range(2)]
    leases = [helper.claim(set(), None) for helper in helpers]
    assert [(lease.job_id, lease.leads) for lease in leases] == [(divided.job_id, False)] * 2
    with ThreadPoolExecutor() as pool:
        list(pool.map(help_with, [library.service] * 2, leases))
    job = get_job(library.service.database, divided.job_id)
    assert (job.done, job.total, library.info.images, len(inferences)) == (COUNT,) * 4


def test_the_leader_waits_for_a_share_and_takes_it_over_from_the_dead(library, divided):
    helper = claimant(library)
    next(helper.claim(set(), None).portions())
    leading = threading.Thread(target=run_index, args=(library.service, divided))
    leading.start()
    while library.info.images < COUNT - shares.SMALLEST:
        leading.join(0.05)
    leading.join(0.3)
    assert (leading.is_alive(), library.info.pending) == (True, shares.SMALLEST)
    helper._presence.release()
    claimant(library).claim({divided.job_id}, None)
    leading.join(60)
    assert (library.info.images, get_job(library.service.database, divided.job_id).done) == (
        COUNT,
        COUNT,
    )


def test_a_new_leader_carries_on_with_the_count(library, divided):
    next(divided.portions())
    expire_leases(library)
    job = follow(library.service, divided.job_id)
    assert (job.state, job.done, job.total, library.info.images) == ("done", COUNT, COUNT, COUNT)


def test_a_process_that_was_given_up_for_dead_takes_no_more(library, divided):
    expire_leases(library)
    claimant(library).claim({divided.job_id}, None)
    with pytest.raises(LeaseLost):
        next(divided.portions())


def test_cancelling_stops_the_helpers_and_leaves_no_shares(library, divided):
    helper = claimant(library)
    lease = helper.claim(set(), None)
    assert helper.holding([lease]) == [lease]
    cancel_job(library.service.database, divided.job_id)
    assert helper.holding([lease]) == []
    with library.service.database.read() as connection:
        assert connection.scalar(select(func.count()).select_from(tables.shares)) == 0


@pytest.mark.on("postgres")
def test_a_share_that_is_being_taken_is_passed_over(library, divided):
    database = library.service.database
    with database.write(alone=False) as one, database.write(alone=False) as other:
        taken = [shares.claim(each, divided.job_id, "leader@elsewhere") for each in (one, other)]
    assert taken[0].last_id < taken[1].first_id
