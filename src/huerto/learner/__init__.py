"""The one learner: episodes become examples, and examples become an update."""
