string name
string type
bool is_async
uint16 rw_rate
string plugin_name
lifecycle_msgs/State state
HardwareInterface[] command_interfaces
HardwareInterface[] state_interfaces
