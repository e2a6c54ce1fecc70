"""`threatweave deliver`: keeps a SIEM or a platform in step with the indicator topic.

`follower` reads the topics and commits, `mirror` is what every destination shares, and each other
module speaks to one kind of destination.
"""
