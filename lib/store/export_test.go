package store

var GatherTimes = gatherTimes
