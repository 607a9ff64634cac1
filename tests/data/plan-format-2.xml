<plan format="2">
  <cluster format="3">
    <nodes node="h100" count="2"/>
    <fabric/>
    <job/>
  </cluster>
  <exchange collective="dispatch" ranks="16" tokens="128" hidden="7168" topk="8" experts="64" precision="bf16" kernel="throughput"/>
</plan>
