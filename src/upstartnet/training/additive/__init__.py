"""The learner of linear and curved nodes: a sum of effects, each kept on its evidence."""
