"""What may be tried: each family's ranges, starting configs and cost.

A rule or a size that decides both how a learner trains and what that costs is kept here, and the
learner imports it, so that the estimate cannot drift from the work.
"""
