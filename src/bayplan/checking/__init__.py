"""What will break next: `check`, and the look ahead of `plan`.

A *probe* is one thing that may happen to the cluster, such as a rollout or a drain, played on its own fork.
Each problem that it meets is a *hit*, and the hits of one cause make up a `Trap`.
"""
