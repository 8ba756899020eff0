"""Mutating admission webhooks.

bayplan never calls a webhook. An add-on may play some. What the others do is learned from the pods that
run. docs/kubernetes/webhooks.md has the rules.
"""
