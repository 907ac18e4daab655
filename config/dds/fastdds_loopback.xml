<?xml version="1.0" encoding="UTF-8"?>
<!-- fastdds.xml, confined to this machine. It stands in for ROS's localhost setting, which would
     add a second, small shared-memory transport. -->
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
      <maxInitialPeersRange>32</maxInitialPeersRange>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="ctp_ros" is_default_profile="true">
    <rtps>
      <builtin>
        <!-- Naming a unicast locator turns multicast discovery off. -->
        <metatrafficUnicastLocatorList><locator><udpv4/></locator></metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
      </builtin>
      <userTransports>
        <transport_id>ctp_shm</transport_id>
        <transport_id>ctp_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
