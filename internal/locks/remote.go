package locks

import "time"

// RemoteTimeout bounds a scan of a store across the network, so that one that hangs is an error within five seconds.
const RemoteTimeout = 4 * time.Second
