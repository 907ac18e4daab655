<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS for large images. The default shared-memory segment, 512 KiB, is smaller than one
     640x480 frame. The segment is the publisher's, so camera drivers need this profile too. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>ctp_shm</transport_id>
      <type>SHM</type>
      <maxMessageSize>4194304</maxMessageSize>
      <segment_size>12582912</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>ctp_udp</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>4194304</sendBufferSize>
      <receiveBufferSize>4194304</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="ctp_ros" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>ctp_shm</transport_id>
        <transport_id>ctp_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
