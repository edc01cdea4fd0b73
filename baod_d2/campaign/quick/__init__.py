"""The quick learner, whose suggestions learn from each answer within seconds, while the long training goes on."""
