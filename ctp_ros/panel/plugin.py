"""The panel as an rqt plugin; see plugin.xml."""

from typing import Any

from rqt_gui_py.plugin import Plugin

from ctp_ros.panel.widget import Panel


class BeliefPlugin(Plugin):
    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.setObjectName("CtpBelief")
        self.panel = Panel(context.node.get_namespace())
        if context.serial_number() > 1:
            self.panel.setWindowTitle(f"{self.panel.windowTitle()} ({context.serial_number()})")
        context.add_widget(self.panel)

    def shutdown_plugin(self) -> None:
        self.panel.shutdown()

    def save_settings(self, plugin_settings: Any, instance_settings: Any) -> None:
        instance_settings.set_value("layout", self.panel.save_layout())

    def restore_settings(self, plugin_settings: Any, instance_settings: Any) -> None:
        self.panel.restore_layout(str(instance_settings.value("layout", "")))
