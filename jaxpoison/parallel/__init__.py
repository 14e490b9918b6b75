"""Work shared among devices and hosts. With one device, all of it does nothing."""
