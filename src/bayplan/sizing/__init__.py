"""`size`: the cheapest nodes to add (`adding`), or the nodes that can be removed (`shrinking`).

Every answer is confirmed by a replay in the simulator. Arithmetic only chooses what to replay, and proves
what need not be. No limit is a time, so the answer is the same on every machine.

The words of this package:

- A *pool* is a kind of node on offer, and a *mix* says how many nodes of each pool are added (`pools`).
- A *case* is one seed, with or without the loss of one domain (`trials`).
- A *trouble* is what a replay leaves unmet: a workload, a pod, or a part of the `--headroom` reserve
  (`troubles`, `reserve`). It is *excused* once further nodes were found not to cure it.
- A workload is *out of reach* if no number of new nodes can matter to it (`reach`).
- A mix *stands* if no case has a trouble that is not excused.
- A *constraint* is a linear inequality on mixes (`covering`, `packing`). Those that `survey` derives hold
  for every mix that stands, so they give a lower bound on the cost. *Advice* may rule out a mix that
  stands, so it only orders the search and must never go into a bound.

`search` puts these together, and is the place to start reading.
"""
