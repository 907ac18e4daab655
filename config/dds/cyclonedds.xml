<?xml version="1.0" encoding="UTF-8"?>
<!-- Cyclone DDS for large images. The kernel caps the buffer at net.core.rmem_max. -->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <Internal>
      <SocketReceiveBufferSize max="16MiB"/>
    </Internal>
  </Domain>
</CycloneDDS>
