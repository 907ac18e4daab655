<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS for large images. The default shared-memory segment, 512 KiB, is smaller than one
     640x480 frame. The segment is the publisher's, so camera drivers need this profile too.
     A first message to a new process can block its sender for a third of that process's
     health-check timeout, which is cut here to stay within the watchdogs. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shm</transport_id>
      <type>SHM</type>
      <maxMessageSize>4194304</maxMessageSize>
      <segment_size>12582912</segment_size>
      <healthy_check_timeout_ms>300</healthy_check_timeout_ms>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>4194304</sendBufferSize>
      <receiveBufferSize>4194304</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="ctp_ros" is_default_profile="true">
    <rtps>
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
      <userTransports><transport_id>shm</transport_id><transport_id>udp</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
