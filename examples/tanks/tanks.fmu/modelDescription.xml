<?xml version="1.0" encoding="UTF-8"?>
<fmiModelDescription fmiVersion="2.0" modelName="Tanks" guid="{rlyard-example-tanks}"
    description="A pump fills a tank, which drains through a second one."
    variableNamingConvention="structured">
  <CoSimulation modelIdentifier="tanks" canHandleVariableCommunicationStepSize="true"
      canNotUseMemoryManagementFunctions="true" canGetAndSetFMUstate="true"
      canSerializeFMUstate="true">
    <SourceFiles><File name="tanks.c"/></SourceFiles>
  </CoSimulation>
  <DefaultExperiment startTime="0" stopTime="600"/>
  <ModelVariables>
    <ScalarVariable name="pump" valueReference="0" causality="input" description="Inflow, in m3/s">
      <Real start="0" min="0" max="0.03"/>
    </ScalarVariable>
    <ScalarVariable name="upper.level" valueReference="1" causality="output" initial="exact">
      <Real start="0" min="0" max="1"/>
    </ScalarVariable>
    <ScalarVariable name="lower.level" valueReference="2" causality="output" initial="exact">
      <Real start="0" min="0" max="1"/>
    </ScalarVariable>
    <ScalarVariable name="setpoint" valueReference="3" causality="parameter" variability="fixed">
      <Real start="0.5" min="0" max="1"/>
    </ScalarVariable>
    <ScalarVariable name="overflow" valueReference="4" description="In m3/s">
      <Real/>
    </ScalarVariable>
    <ScalarVariable name="spilled" valueReference="5" description="So far, in m3">
      <Real/>
    </ScalarVariable>
  </ModelVariables>
  <ModelStructure>
    <Outputs><Unknown index="2"/><Unknown index="3"/></Outputs>
  </ModelStructure>
</fmiModelDescription>
