<library path=".">
  <class name="CTP Belief" type="ctp_ros.panel.plugin.BeliefPlugin" base_class_type="rqt_gui_py::Plugin">
    <description>Shows what a CTP policy is weighing, live or from a bag, and stops the robot.</description>
    <qtgui>
      <group>
        <label>Robot Tools</label>
        <icon type="theme">folder</icon>
        <statustip>Plugins for operating robots.</statustip>
      </group>
      <label>CTP Belief</label>
      <icon type="theme">utilities-system-monitor</icon>
      <statustip>What a CTP policy is weighing, live or from a bag.</statustip>
    </qtgui>
  </class>
</library>
