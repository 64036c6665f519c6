"""Line geometry, colour and network inputs."""
