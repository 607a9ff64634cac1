<!-- Format 1 as first released. Later releases must open it, so never edit it. -->
<cluster format="1" name="two-rooms">
  <nodes count="6" node="h100" nics="4" nic-gbps="200" names="east[1-6]"/>
  <nodes count="2" gpu="h100" nic-gbps="200" names="west[1-2]">
    <system version="1">
      <cpu numaid="0" arch="x86_64" vendor="AuthenticAMD">
        <pci busid="ffff:ff:01.0" class="0x060400" link_speed="32.0 GT/s PCIe" link_width="16">
          <pci busid="0001:00:00.0" class="0x030200" link_speed="32.0 GT/s PCIe" link_width="16"/>
          <pci busid="0002:00:00.0" class="0x030200" link_speed="32.0 GT/s PCIe" link_width="16"/>
          <pci busid="0101:00:00.0" class="0x020700" link_speed="32.0 GT/s PCIe" link_width="16"/>
        </pci>
      </cpu>
    </system>
  </nodes>
  <fabric net="roce" radix="8" wiring="rail" taper="2" routing="static" qps="2"/>
  <job use-nodes="7" placement="packed" nccl="2.21.5"/>
  <fault kind="nic-slow" node="3" nic="0" gbps="12.5"/>
  <set name="net.roce.efficiency" value="0.5"/>
  <env name="NCCL_ALGO" value="Ring"/>
</cluster>
