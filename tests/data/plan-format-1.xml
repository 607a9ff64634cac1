<!-- Format 1 as first released. Later releases must open it, so never edit it. -->
<plan format="1">
  <cluster format="1" name="pair">
    <nodes node="h100" count="2"/>
    <fabric wiring="tor"/>
    <job hosts="node1,node0"/>
    <fault kind="nic-slow" node="1" nic="0"/>
  </cluster>
  <recipe collective="allreduce" ranks="16" min-bytes="0" max-bytes="1048575" algo="tree" proto="ll" channels="3"/>
  <recipe collective="allreduce" ranks="16" min-bytes="1048576" max-bytes="1073741824" algo="ring" proto="simple" channels="8" chunk-bytes="262144" order="packed"/>
  <recipe collective="allgather" ranks="16" min-bytes="0" max-bytes="1073741824" algo="ring" proto="ll128" channels="5"/>
</plan>
