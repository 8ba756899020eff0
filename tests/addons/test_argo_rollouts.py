"""Argo Rollouts. The expected sizes are those of its source and its tests."""

import pytest

import bayplan
from bayplan.addons import install_kinds
from bayplan.addons.argo_rollouts.sizes import nearest_split
from bayplan.snapshot.digests import blanked
from tests.support.answers import ask, found, row
from tests.support.builders import budget, deployment, node, nodes, obj, quota
from tests.support.dumps import made, pod_of

HASH = "rollouts-pod-template-hash"
STEPS = [{"setWeight": 25}, {"pause": {}}, {"setWeight": 50}, {"pause": {"duration": "10m"}}]
ROUTED = {"trafficRouting": {"nginx": {}}, "stableService": "web", "canaryService": "next"}
BLUE_GREEN = {"activeService": "web"}
APART = {"antiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {}}}


def rollout(image="app:1", replicas=4, blue_green=None, fields=None, cpu="1", **canary):
    spec = deployment("web", replicas, image=image, cpu=cpu)["spec"]
    strategy = {"blueGreen": blue_green} if blue_green else {"canary": canary}
    spec |= {"strategy": strategy, **(fields or {})}
    return obj("argoproj.io/v1alpha1", "Rollout", "web", "default", spec=spec)


def version(owner, pod_hash, replicas, image="app:1", **meta):
    """A ReplicaSet and its pods."""
    spec = deployment("web", replicas, image=image, cpu="1")["spec"]
    labels = {"app": "web", HASH: pod_hash}
    spec["template"]["metadata"]["labels"] = spec["selector"]["matchLabels"] = labels
    own = made(obj("apps/v1", "ReplicaSet", f"web-{pod_hash}", "default", labels, spec=spec), owner=owner)
    own["metadata"] |= meta
    return [own, *(pod_of(own, f"web-{pod_hash}-{index}", "n0") for index in range(replicas))]


def dump(manifest, stable=4, canary=0, **status):
    counts = {
        "replicas": stable + canary,
        "readyReplicas": stable + canary,
        "updatedReplicas": canary or stable,
    }
    hashes = {"stableRS": "bbbbbb", "currentPodHash": "cccccc" if canary else "bbbbbb"}
    owner = made(manifest) | {"status": {"observedGeneration": "1", **hashes, **counts, **status}}
    return [
        owner,
        *version(owner, "bbbbbb", stable),
        *(version(owner, "cccccc", canary, "app:2") if canary else ()),
    ]


def roll(room, **strategy):
    return ask(
        "plan", [node("n0", cpu=str(room)), *dump(rollout(**strategy))], [rollout("app:2", **strategy)]
    )


def scalings(answer):
    return [
        tuple(int(word) for word in each.message.split()[-3::2])
        for each in answer.played.events
        if each.reason == "ScalingReplicaSet"
    ]


def says(answer, words):
    return any(words in each for each in answer.assumptions)


@pytest.mark.parametrize(
    ("replicas", "weight", "may_surge", "split"),
    [
        (0, 50, True, (0, 0)),
        (1, 1, False, (0, 1)),
        (1, 50, False, (1, 0)),
        (1, 1, True, (1, 1)),
        (2, 99, False, (1, 1)),
        (2, 99, True, (2, 1)),
        (3, 50, False, (2, 1)),
        (3, 50, True, (2, 2)),
        (10, 14, False, (1, 9)),
        (10, 15, False, (2, 8)),
        (10, 100, True, (10, 0)),
    ],
)
def test_the_split_nearest_to_a_weight(replicas, weight, may_surge, split):
    assert nearest_split(replicas, weight, may_surge=may_surge) == split


def test_a_canary_goes_through_its_steps_as_one_workload():
    answer = roll(5, steps=STEPS, maxUnavailable=0)
    web = row(answer, "web")
    assert (answer.verdict, len(answer.workloads), web.kind, web.updated, web.min_ready) == (
        "ok",
        1,
        "Rollout",
        4,
        4,
    )
    assert scalings(answer) == [(0, 1), (4, 3), (1, 2), (3, 2), (2, 3), (2, 1), (3, 4), (1, 0)]
    assert answer.seconds > 600
    assert says(answer, "wait to be promoted")
    assert not says(answer, "analyses")


def test_an_analysis_is_named_and_a_timed_pause_is_not():
    answer = roll(
        8, steps=[{"analysis": {"templates": [{"templateName": "errors"}]}}, {"pause": {"duration": 5}}]
    )
    assert (answer.verdict, says(answer, "analyses"), says(answer, "promoted")) == ("ok", True, False)


def test_a_canary_with_no_room_says_where_it_stops():
    answer = roll(4, steps=STEPS, maxUnavailable=0)
    assert found(answer) == [("rollout-stalled", "web", True, True)]
    assert "It stops at step 1 of 4 (setWeight 25)." in answer.findings[0].details
    assert "Set maxSurge to 0 and maxUnavailable to 1." in [each.summary for each in answer.findings[0].fixes]


@pytest.mark.parametrize(
    ("strategy", "room"),
    [
        ({"steps": STEPS, **ROUTED}, 8),
        ({"steps": STEPS, "dynamicStableScale": True, **ROUTED}, 6),
        ({"steps": STEPS, "dynamicStableScale": True, "minPodsPerReplicaSet": 3, **ROUTED}, 7),
        ({"steps": [{"setCanaryScale": {"replicas": 6}}], **ROUTED}, 10),
        ({"blue_green": BLUE_GREEN}, 8),
        ({"blue_green": BLUE_GREEN | {"previewReplicaCount": 1}}, 8),
        ({"steps": [{"experiment": {"templates": [{"name": "a", "specRef": "canary", "replicas": 3}]}}]}, 7),
    ],
)
def test_the_room_that_both_versions_need(strategy, room):
    enough = roll(room, **strategy)
    assert (enough.verdict, row(enough, "web").ready, row(enough, "web").updated) == ("ok", 4, 4)
    assert found(roll(room - 1, **strategy)) == [("rollout-stalled", "web", True, True)]


def test_a_routed_canary_is_fixed_by_a_dynamic_stable_set():
    assert "Set dynamicStableScale." in [
        each.summary for each in roll(6, steps=STEPS, **ROUTED).findings[0].fixes
    ]


def test_a_quota_is_raised_for_both_versions():
    cluster = [node("n0", cpu="16"), quota(pods="5"), *dump(rollout(blue_green=BLUE_GREEN))]
    (finding,) = ask("plan", cluster, [rollout("app:2", blue_green=BLUE_GREEN)]).findings
    assert finding.code == "quota-exceeded"
    assert "Raise pods from 5 to 8 in the quota team." in [each.summary for each in finding.fixes]


def test_blue_green_previews_waits_and_keeps_the_old_version_for_a_while():
    waits = {"previewReplicaCount": 1, "autoPromotionSeconds": 1000, "scaleDownDelaySeconds": 2000}
    answer = roll(8, blue_green=BLUE_GREEN | waits)
    assert scalings(answer) == [(0, 1), (1, 4), (4, 0)]
    assert 3000 < answer.seconds < 3200


def test_anti_affinity_needs_another_node():
    (finding,) = roll(16, **APART).findings
    assert "Make the strategy's antiAffinity a preference." in [each.summary for each in finding.fixes]
    answer = ask("plan", [*nodes(2, cpu="16"), *dump(rollout(**APART))], [rollout("app:2", **APART)])
    assert {each.node for each in answer.pods if each.ready} == {"n1"}


@pytest.mark.parametrize(
    "strategy", [{"steps": STEPS}, {"blue_green": BLUE_GREEN | {"previewReplicaCount": 1}}]
)
def test_a_first_deploy_skips_its_steps(strategy):
    answer = ask("plan", nodes(1), [rollout(**strategy)])
    assert (answer.verdict, scalings(answer), says(answer, "promoted")) == ("ok", [(0, 4)], False)


@pytest.mark.parametrize("kinds", ["Rollout ReplicaSet Pod", "Rollout Pod", "Rollout ReplicaSet", "Rollout"])
@pytest.mark.parametrize("half_done", [False, True])
def test_an_unchanged_rollout_moves_nothing(kinds, half_done):
    manifest = rollout("app:2" if half_done else "app:1", steps=STEPS)
    dumped = dump(manifest, 3, 1, currentStepIndex=1) if half_done else dump(manifest, currentStepIndex=4)
    cluster = [node("n0", cpu="8"), *(each for each in dumped if each["kind"] in kinds.split())]
    for answer in ask("plan", cluster), ask("plan", cluster, [manifest]):
        assert (answer.verdict, scalings(answer), row(answer, "web").ready) == ("ok", [], 4)
        assert row(answer, "web").updated == (1 if half_done else 4)


def test_a_half_done_rollout_is_scaled_at_its_step_and_rolled_back_without_steps():
    cluster = [node("n0", cpu="16"), *dump(rollout("app:2", steps=STEPS), 3, 1, currentStepIndex=1)]
    scaled = ask("plan", cluster, [rollout("app:2", 8, steps=STEPS)])
    assert (row(scaled, "web").ready, row(scaled, "web").updated) == (8, 2)
    assert says(scaled, "stays at step 2 of 4 (pause)")
    assert scalings(ask("plan", cluster, [rollout(steps=STEPS)])) == [(3, 4), (1, 0)]


def test_an_aborted_rollout_stays_so_until_its_template_changes():
    manifest = rollout("app:2", steps=STEPS)
    owner, *stable = dump(manifest, abort=True, currentPodHash="cccccc")
    cluster = [node("n0", cpu="8"), owner, *stable, *version(owner, "cccccc", 0, "app:2")]
    again = ask("plan", cluster, [manifest])
    assert (scalings(again), says(again, "was aborted")) == ([], True)
    assert row(ask("plan", cluster, [rollout("app:3", steps=STEPS)]), "web").updated == 4


def test_a_dumped_scale_down_delay_is_not_waited_for():
    owner, *new = dump(rollout(blue_green=BLUE_GREEN))
    old = version(owner, "dddddd", 4, "app:0", annotations={"scale-down-deadline": "2099-01-01T00:00:00Z"})
    answer = ask("plan", [node("n0", cpu="8"), owner, *new, *old])
    assert (answer.verdict, found(answer), row(answer, "web").ready) == ("ok", [], 8)


@pytest.mark.parametrize(("image", "sizes"), [("app:1", []), ("app:2", [(0, 4), (4, 0)])])
def test_a_manifest_meets_the_replica_sets_of_a_rollout_that_the_dump_lacks(image, sizes):
    manifest = rollout(image, None, blue_green=BLUE_GREEN)
    answer = ask("plan", [node("n0", cpu="8"), *dump(manifest)[1:]], [manifest])
    assert (answer.verdict, scalings(answer)) == ("ok", sizes)
    assert [(each.kind, each.ready) for each in answer.workloads] == [("Rollout", 4)]


def test_paused_holds_a_canary():
    answer = ask("plan", [node("n0"), *dump(rollout())], [rollout("app:2", fields={"paused": True})])
    assert (answer.verdict, scalings(answer), says(answer, "(paused)")) == ("ok", [], True)


def referring(**reference):
    manifest = rollout(maxUnavailable=0)
    del manifest["spec"]["template"], manifest["spec"]["selector"]
    manifest["spec"]["workloadRef"] = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "name": "web",
        **reference,
    }
    return manifest


def test_a_referenced_deployment_is_rolled_out_and_fixed():
    cluster = [node("n0", cpu="8"), made(deployment("web", 0, cpu="1")), *dump(referring())]
    answer = ask("plan", cluster, [deployment("web", 0, cpu="1", image="app:2")])
    assert (answer.verdict, len(scalings(answer)), says(answer, "workloadRef")) == ("ok", 8, True)
    (finding,) = ask(
        "plan", cluster, [deployment("web", 0, cpu="1", nodeSelector={"kubernetes.io/os": "linx"})]
    ).findings
    assert finding.object == "Rollout/default/web"
    assert "Deployment/default/web" in repr(finding.fixes[0])


def test_the_template_of_a_rollout_that_the_dump_lacks_is_unknown():
    cluster = [node("n0"), made(deployment("web", 0, cpu="1")), *dump(referring())[1:]]
    assert ask("plan", cluster, [deployment("web", 0, cpu="9")]).verdict == "unknown"


@pytest.mark.parametrize(("how", "verdict"), [("progressively", "ok"), ("onsuccess", "blocked")])
def test_a_migration_needs_less_room_if_it_is_progressive(how, verdict):
    answer = ask("plan", [node("n0", cpu="5"), deployment("web", 4, cpu="1")], [referring(scaleDown=how)])
    assert answer.verdict == verdict


def test_an_autoscaler_scales_it():
    target = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web"}
    hpa = obj("autoscaling/v2", "HorizontalPodAutoscaler", "web", "default")
    hpa["spec"] = {"scaleTargetRef": target, "minReplicas": 6, "maxReplicas": 9}
    keda = obj("keda.sh/v1alpha1", "ScaledObject", "web", "default")
    keda["spec"] = {"scaleTargetRef": target, "minReplicaCount": 6, "triggers": [{"type": "kafka"}]}
    for scaler in hpa, keda:
        assert row(ask("plan", [node("n0", cpu="8"), *dump(rollout())], [scaler]), "web").ready == 6
    assert ask("plan", [node("n0", cpu="5"), *dump(rollout())[1:]], [hpa]).verdict == "unknown"


def test_a_restart_needs_no_room_and_heeds_a_budget():
    change = [rollout(fields={"restartAt": "2099-01-01T00:00:00Z"})]
    answer = ask("plan", [node("n0"), *dump(rollout())], change)
    assert (answer.verdict, row(answer, "web").min_ready, sum(each.deleted for each in answer.pods)) == (
        "ok",
        3,
        4,
    )
    held = ask("plan", [node("n0"), budget("web", "web", minAvailable=4), *dump(rollout())], change)
    assert found(held) == [("rollout-stalled", "web", True, True)]
    assert "allow one disruption" in held.findings[0].fixes[0].summary


def test_a_drain_keeps_to_its_budget():
    cluster = [*nodes(2), budget("web", "web", maxUnavailable=1), *dump(rollout())]
    answer = ask("drain", cluster, "n0")
    assert (answer.verdict, row(answer, "web").min_ready) == ("ok", 3)


def test_the_labels_of_a_role_change_with_promotion():
    roles = {
        "canaryMetadata": {"labels": {"role": "canary"}},
        "stableMetadata": {"labels": {"role": "stable"}},
    }
    pods = roll(8, **roles).played.world.store.of_kind("Pod")
    assert [each.metadata.labels["role"] for each in pods] == ["stable"] * 4


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        ({"maxSurge": 0, "maxUnavailable": "0%"}, "both can not be zero"),
        ({"steps": [{"setWeight": 101}]}, "between 0 and 100"),
        ({"steps": [{"pause": {"duration": "1d"}}]}, "Duration needs"),
        ({"steps": [{"setWeight": 5, "pause": {}}]}, "Step must have one"),
        ({"steps": [{"setCanaryScale": {"weight": 5}}]}, "requires TrafficRouting"),
        ({"scaleDownDelaySeconds": 5}, "only be used with traffic routing"),
        ({"trafficRouting": {"nginx": {}}}, "Stable service must"),
        ({"antiAffinity": {}}, "exactly one"),
        ({"blue_green": {"activeService": "gone"}}, 'service "gone" not found'),
        ({"blue_green": {"activeService": "other"}}, 'unmatch label "app"'),
        ({"fields": {"selector": {"matchLabels": {"app": "x"}}}}, "does not match"),
    ],
)
def test_what_the_controller_rejects(strategy, words):
    service = obj(
        "v1", "Service", "other", "default", spec={"selector": {"app": "x"}, "ports": [{"port": 80}]}
    )
    answer = ask(
        "plan",
        [
            node("n0", cpu="8"),
            made(service),
            *dump(rollout(blue_green=strategy.get("blue_green") and BLUE_GREEN)),
        ],
        [rollout("app:2", **strategy)],
    )
    assert (found(answer), scalings(answer)) == ([("spec-rejected", "web", True, True)], [])
    assert words in answer.findings[0].summary


def test_a_rejection_that_only_the_status_shows_is_not_ignored():
    cluster = [node("n0", cpu="8"), *dump(rollout(), conditions=[{"type": "InvalidSpec", "status": "True"}])]
    assert found(ask("plan", cluster)) == [("spec-rejected", "web", False, False)]
    assert ask("plan", cluster, [rollout("app:2")]).verdict == "unknown"


def test_size_finds_the_room_for_both_versions():
    cluster = [node("n0"), *dump(rollout(blue_green=BLUE_GREEN))]
    answer = bayplan.size(bayplan.load(cluster), [rollout("app:2", blue_green=BLUE_GREEN)], like=["n0"])
    assert [each.add for each in answer.pools] == [1]


def test_a_snapshot_keeps_no_secret_of_an_analysis():
    analysis = {"templates": [{"templateName": "errors"}], "args": [{"name": "token", "value": "hunter2"}]}
    steps = [{"analysis": analysis}, {"plugin": {"name": "gate", "config": {"token": "hunter2"}}}]
    manifest = rollout(steps=steps, analysis=analysis) | {"status": {"message": "hunter2"}}
    install_kinds()
    assert "hunter2" not in str(blanked(manifest, "Rollout"))
