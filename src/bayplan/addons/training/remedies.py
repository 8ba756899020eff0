"""What is particular to training jobs in the search for fixes."""

from __future__ import annotations

from collections.abc import Iterable

from bayplan.addons.training.views import JobSet, TrainJob
from bayplan.fixes.remedies.context import FixContext
from bayplan.fixes.remedies.source import RemedySource
from bayplan.fixes.remedy import Escalation
from bayplan.objects.meta import Condition

_NO_RESTARTS = (
    "No fix found, as a JobSet's failurePolicy cannot be changed once it exists. One that is made anew with a"
    " higher failurePolicy.maxRestarts may recover: give its manifest with -f, and not with -c, to try that."
)
_RUNTIME_DECIDES = (
    "No fix found, as a TrainJob takes its failurePolicy and backoffLimit from its runtime, once, when it is"
    " made. One that is made anew, from a runtime with a higher failurePolicy.maxRestarts, may recover."
)


class TrainingRemedies(RemedySource):
    def for_problem(self, context: FixContext) -> Iterable[Escalation]:
        if not isinstance(context.subject, TrainJob):
            return ()
        from bayplan.addons.training.trainer.remedies import mend_train_job

        return mend_train_job(context, context.subject)

    def why_no_fix(self, context: FixContext) -> str:
        subject, cause, run = context.problem.subject, context.problem.cause, context.run
        is_out_of_restarts = isinstance(cause, Condition) and cause.reason in (
            "FailedJobs",
            "ReachedMaxRestarts",
        )
        if is_out_of_restarts and isinstance(subject, TrainJob):
            return _RUNTIME_DECIDES
        existed = isinstance(subject, JobSet) and run.before.store.get(JobSet, subject.key) is not None
        return _NO_RESTARTS if is_out_of_restarts and existed and run.question.action is not None else ""


REMEDIES = TrainingRemedies()
