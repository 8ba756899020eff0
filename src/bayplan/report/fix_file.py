"""The file that --write-fix saves."""

from __future__ import annotations

from typing import NamedTuple

from bayplan.errors import Notice, Source
from bayplan.report.files import write_atomically
from bayplan.results.answers import Answer
from bayplan.wording import listing


class Saving(NamedTuple):
    """What the user should know about the file."""

    # What was saved. Empty if nothing was.
    said: str
    warnings: list[Notice]


def save_fix(answer: Answer, name: str) -> Saving:
    """Save the manifests with the first fixes made, or the very first if they do not work together."""

    def not_written(why: str) -> Saving:
        return Saving("", [Notice(f"not written, as {why}", Source(name))])

    mendable = [finding for finding in answer.findings if finding.fixes]
    if not mendable:
        return not_written("no fix was found" if answer.verdict == "blocked" else "nothing blocks")
    from bayplan.fixes.saving import fixed_manifests

    joint = answer.together
    fix = joint.fix if joint else mendable[0].fixes[0]
    saved = fixed_manifests(answer.played, fix)
    if saved.text is None:
        problem = "kubectl would read other values from it than your manifests hold"
        return not_written(f"{problem}; make the fix in your own files")
    edit = f"edit {', and '.join(saved.sources)}"
    if not saved.text and saved.sources:
        return not_written(f"the manifests are rendered; for the fix, {edit}")
    if not saved.text:
        return not_written(f"no manifest can hold the fix: {saved.rest}")
    # The manifests may hold Secrets.
    write_atomically(name, saved.text.encode(), private=True)
    notes = [f"no manifest can hold this part of the fix: {saved.rest}"] if saved.rest else []
    if saved.is_rendered:
        lasting = f"; to make the fix last, {edit}" if saved.sources else ""
        notes.append(f"it holds rendered manifests, and is not the source of a chart{lasting}")
    if saved.is_beside:
        notes.append("it lacks what --chart or -k renders, so apply it beside that")
    notes += [f"the comments and layout of {file} could not be kept" for file in saved.reformatted]
    cleared = joint.clears if joint else [each.object for each in mendable if fix in each.fixes]
    if left := sum(each.blocking and not (each.fixes and each.object in cleared) for each in answer.findings):
        notes.append(f"it has the fix for {listing(cleared)}; {left:,} more may still block")
    which = f"{'part of ' if saved.rest else ''}the {'fixes' if joint else 'fix'}"
    said = f"Saved {name}, with {which} for {listing(list(dict.fromkeys(cleared)))}."
    return Saving(said, [Notice(note, Source(name)) for note in notes])
