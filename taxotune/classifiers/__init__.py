"""The families of classifiers, the `Learner` contract that they keep, and the parts they share."""
