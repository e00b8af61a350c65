"""The learner of networks of effects. docs/method.md gives its objective as a formula."""
