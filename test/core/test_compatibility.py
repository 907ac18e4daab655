import pytest
from msgspec.structs import replace
from tiny import write_model

from ctp_ros.core.compatibility import check_model
from ctp_ros.core.errors import CtpError
from ctp_ros.core.robot import load_robot
from ctp_ros.runtime.session import read_contract

SIM = load_robot("sim")


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    return read_contract(write_model(tmp_path_factory.mktemp("model") / "m.onnx"))


def test_the_order_of_joints_does_not_matter_but_adapters_do(contract):
    backwards = replace(contract, state=contract.state[::-1], action=contract.action[::-1])
    check_model(SIM, backwards)
    watched = replace(SIM, groups={n: replace(g, adapter=None) for n, g in SIM.groups.items()})
    check_model(watched, contract, commanded=False)
    with pytest.raises(CtpError, match="no adapter"):
        check_model(watched, contract)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"name": "left_wiast"}, "joint 'left_wiast'.*Did you mean 'left_waist'"),
        ({"unit": "m"}, "in m and the robot file in rad"),
        ({"unit": "", "range": (-35.0, 40.0)}, "degrees"),
    ],
)
def test_a_joint_that_does_not_fit_is_named(contract, changes, words):
    action = (replace(contract.action[0], **changes), *contract.action[1:])
    with pytest.raises(CtpError, match=words):
        check_model(SIM, replace(contract, action=action))


def test_a_missing_camera_is_named(contract):
    with pytest.raises(CtpError, match=f"camera '{contract.cameras[0].name}'"):
        check_model(replace(SIM, cameras={}), contract)
