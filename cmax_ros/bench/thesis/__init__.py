"""The CMAX experiments of the thesis, on the search and agents of `cmax_ros.planning`."""
