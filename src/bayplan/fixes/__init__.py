"""Fixes: changes derived from a finding's own numbers, and offered only once a replay has shown them to
work.

A fix that is offered has cleared its finding in every run that the answer played, and has caused no new
one. The search is bounded by counted work and never by time, so its result is repeatable. It changes
neither the verdict nor the loaded cluster, and writes no file.

answer     the way in: `with_fixes`
remedies/  what might help, for each cause
remedy     a change as a value, and several of them as one
trial      one replay, and what it leaves open
replays    all those of one answer, and their allowance
search     which of them to spend it on; finding_search does so for one finding
together   the first fixes of several findings, made at once
offer      a proven change as a `Fix`
saving     the user's manifests with a fix made, by way of in_place, joining, spelling and reading_back
gaps       what to say where the input is at fault
"""
