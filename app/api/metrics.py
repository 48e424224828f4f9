"""Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from app.catalog.collections import collection_info
from app.jobs.queue import ACTIVE, list_jobs
from app.service import Service

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self.registry = registry = CollectorRegistry()
        self.requests = Counter(
            "inkseek_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "inkseek_request_seconds",
            "Time to answer.",
            ["route"],
            buckets=SECONDS,
            registry=registry,
        )
        self.stages = Histogram(
            "inkseek_search_stage_seconds",
            "Time in each stage of a search.",
            ["stage"],
            buckets=SECONDS,
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        images = GaugeMetricFamily("inkseek_images", "Images.", labels=["collection", "status"])
        for collection in self._service.collections():
            info = collection_info(self._service, collection.id)
            for status, count in (
                ("ready", info.images),
                ("pending", info.pending),
                ("failed", info.failed),
                ("missing", info.missing),
            ):
                images.add_metric([collection.name, status], count)
        yield images
        jobs = GaugeMetricFamily("inkseek_jobs", "Unfinished jobs.", labels=["state"])
        active = list_jobs(self._service.database, active=True, limit=10_000)
        for state in ACTIVE:
            jobs.add_metric([state], sum(job.state == state for job in active))
        yield jobs
        backlog = GaugeMetricFamily(
            "inkseek_job_backlog", "Images that jobs have yet to describe.", labels=["kind"]
        )
        for kind in ("index", "reindex"):
            backlog.add_metric(
                [kind], sum(job.total - job.done for job in active if job.kind == kind)
            )
        yield backlog
