"""Our families of tasks. `base` has the protocol, and `registry` names each family."""
