<!-- Format 2 as first released. Later releases must open it, so never edit it. -->
<cluster format="2" name="as-built">
  <nodes node="h100-quad" nics="2" count="6" names="n[1-6]"/>
  <network adapters="mlx5_0,mlx5_1">
    <switch name="leaf-0" ports="8">
      <cable port="1" node="0" nic="0" gbps="400"/>
      <cable port="2" node="1" nic="0" gbps="400"/>
      <cable port="3" node="2" nic="0" gbps="400"/>
      <cable port="4" node="3" nic="0" gbps="400"/>
      <cable port="5" node="4" nic="0" gbps="400"/>
      <cable port="6" node="5" nic="0" gbps="400"/>
      <cable port="7" switch="spine-0" far-port="1" gbps="400"/>
      <cable port="8" switch="spine-1" far-port="1" gbps="400"/>
    </switch>
    <switch name="leaf-1" ports="8">
      <cable port="1" node="0" nic="1" gbps="400"/>
      <cable port="2" node="1" nic="1" gbps="400"/>
      <cable port="3" node="2" nic="1" gbps="400"/>
      <cable port="4" node="3" nic="1" gbps="400"/>
      <cable port="5" node="4" nic="1" gbps="400"/>
      <cable port="6" node="5" nic="1" gbps="400"/>
      <cable port="7" switch="spine-0" far-port="2" gbps="400"/>
      <cable port="8" switch="spine-1" far-port="2" gbps="400"/>
    </switch>
    <switch name="spine-0" ports="8"/>
    <switch name="spine-1" ports="8"/>
  </network>
</cluster>
