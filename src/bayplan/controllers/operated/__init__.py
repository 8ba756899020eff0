"""Stands in for the operators that bayplan does not play: the pods of their resources are made again.

`resources` says which pods those are, `habits` what a pod shows of its operator, and `keeper` makes them.
`known` is how an add-on tells more of an operator, and `budgets` which budgets an operator may change.
"""
