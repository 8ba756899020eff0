"""How Karpenter takes nodes away: for drift, to consolidate, or because they were deleted.

`disruptor.Disruptor` chooses the nodes, and `termination.Terminator` drains them. A `DisruptionSurvey`
judges the cluster for them, and for `fate` and the findings, which change nothing.
"""
