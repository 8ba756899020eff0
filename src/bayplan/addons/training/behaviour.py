"""The parts that the training operators hand to the core."""

from __future__ import annotations

from collections.abc import Callable, Collection
from importlib import import_module

from bayplan.addons.addon import Behaviour
from bayplan.addons.training import validation
from bayplan.addons.training.checks import TrainingCheck
from bayplan.addons.training.job_set import JobSetController
from bayplan.addons.training.kubeflow import KubeflowOperator
from bayplan.addons.training.views import JobSet, MPIJob, PyTorchJob, TFJob, TrainJob
from bayplan.addons.training.workloads import JobSets, KubeflowJobs, TrainJobs
from bayplan.apiserver.admission.webhooks.played import PlayedWebhooks
from bayplan.apiserver.validation import Validation
from bayplan.apiserver.validation.problems import Problems
from bayplan.extensions import RemediesIn
from bayplan.objects.policy import MutatingWebhookConfiguration
from bayplan.reconciler import Reconciler
from bayplan.simulation.operators import AddonController, ShownController


class _JobSetWebhooks(PlayedWebhooks):
    def names_in(self, configuration: MutatingWebhookConfiguration) -> Collection[str]:
        # Other operators have a webhook named mpod.kb.io too, and Kueue has both among many.
        names = {each.name for each in configuration.webhooks}
        return names if names in ({"mjobset.kb.io"}, {"mjobset.kb.io", "mpod.kb.io"}) else ()


class _TrainerWebhooks(PlayedWebhooks):
    def names_in(self, configuration: MutatingWebhookConfiguration) -> Collection[str]:
        # It only dates a job's patches.
        return {each.name for each in configuration.webhooks} & {"defaulter.trainjob.trainer.kubeflow.org"}


def _of_trainer(rule: str) -> Callable[..., Problems]:
    """A rule whose module is imported only once there is a TrainJob."""
    return lambda *given: getattr(import_module("bayplan.addons.training.trainer.validation"), rule)(*given)


def _train_job_controller() -> type[Reconciler]:
    from bayplan.addons.training.trainer.controller import TrainJobController

    return TrainJobController


BEHAVIOUR = Behaviour(
    validations=(
        Validation(TFJob, validation.tf_job_problems),
        Validation(PyTorchJob, validation.pytorch_job_problems),
        Validation(JobSet, validation.job_set_problems, validation.job_set_update_problems),
        Validation(
            TrainJob,
            _of_trainer("train_job_problems"),
            _of_trainer("train_job_update_problems"),
            _of_trainer("problems_with_runtime"),
        ),
    ),
    webhooks=(_JobSetWebhooks(), _TrainerWebhooks()),
    controllers=(
        AddonController(KubeflowOperator, (TFJob, PyTorchJob, MPIJob)),
        ShownController(lambda store: bool(store.all(TrainJob)), _train_job_controller, "TrainJob"),
        AddonController(JobSetController, (JobSet, TrainJob)),
    ),
    workloads=(
        KubeflowJobs(TFJob),
        KubeflowJobs(PyTorchJob),
        KubeflowJobs(MPIJob),
        JobSets(JobSet),
        TrainJobs(TrainJob),
    ),
    checks=(TrainingCheck(),),
    remedies=(RemediesIn("bayplan.addons.training.remedies"),),
)
