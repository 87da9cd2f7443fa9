from pathlib import Path

import pytest
from box_arm import FINGER, UPPER_ARM, URDF, write, write_box

from cmax_ros.arm.description.packages import MissingFileError
from cmax_ros.arm.loader import RobotFiles, read_description
from cmax_ros.errors import InputError


def package(folder, name):
    write(folder / "package.xml", f"<package>\n  <name>\n {name} </name></package>")
    return folder


def mesh_of(folder, address, urdf=URDF):
    """Return the file that the upper arm's `address` leads to, from a URDF in `folder`."""
    write(folder / "arm.urdf", urdf.replace(UPPER_ARM, f'<mesh filename="{address}"/>'))
    return read_description(RobotFiles(urdf="arm.urdf"), folder).tree.bodies["l2"].shapes[0].mesh


def test_f1_a_folder_that_only_has_the_name_comes_last(tmp_path):
    write_box(old := package(tmp_path / "meshes_pkg", "legacy_meshes") / "upper.stl")
    assert mesh_of(tmp_path, "package://meshes_pkg/upper.stl") == old
    write_box(new := package(tmp_path / "Meshes-main", "meshes_pkg") / "upper.stl")
    assert mesh_of(tmp_path, "package://meshes_pkg/upper.stl") == new


@pytest.mark.parametrize(
    "address",
    [
        "package://my_arm/meshes/upper arm.STL",
        "package://my_arm/meshes/upper%20arm.STL",
        "package://my_arm/Meshes/Upper Arm.stl",
        "package://my_arm\\meshes\\upper arm.STL",
        "package://Assem1.SLDASM/meshes/upper arm.STL",
        "package://meshes/upper arm.STL",
        "package:///meshes/upper arm.STL",
        "package://../meshes/upper arm.STL",
        "model://my_arm/meshes/upper arm.STL",
        "file://$(find my_arm)/meshes/upper arm.STL",
        "file://$(find renamed_since)/meshes/upper arm.STL",
        "file:///home/them/ws/install/my_arm/share/my_arm/meshes/upper arm.STL",
        "C:\\Users\\them\\export\\meshes\\upper arm.STL",
        "meshes/upper arm.STL",
        "../meshes/upper arm.STL",
    ],
)
def test_f1_a_mesh_is_found_however_an_exporter_names_it(tmp_path, address):
    root = package(tmp_path / "MyArm-main", "my_arm")
    write_box(mesh := root / "meshes/upper arm.STL")
    assert mesh_of(root / "urdf", address) == mesh


@pytest.mark.parametrize("address", ["package://upper.stl", "package:///upper.stl"])
def test_f1_onshape_puts_meshes_beside_the_urdf(tmp_path, address):
    write_box(tmp_path / "upper.stl")
    assert mesh_of(tmp_path, address) == tmp_path / "upper.stl"


@pytest.mark.parametrize(
    ("place", "variable", "root"),
    [
        ("ws/src/cell/Vendor-main", None, ""),
        ("ws/src/vendor/robots/Vendor-main", None, ""),
        ("other/deep/Vendor-main", "ROS_PACKAGE_PATH", "other"),
        ("other/Vendor-main", "ROS_PACKAGE_PATH", "other/Vendor-main"),
        ("install/vendor/share/vendor", "COLCON_PREFIX_PATH", "install"),
        ("devel/share/vendor", "CMAKE_PREFIX_PATH", "devel"),
    ],
)
def test_f1_a_package_goes_by_its_name_wherever_ros_looks(
    tmp_path, monkeypatch, place, variable, root
):
    own = package(tmp_path / "ws/src/cell/description", "cell_description")
    write_box(mesh := package(tmp_path / place, "vendor") / "upper.stl")
    write_box(package(tmp_path / "ws/src/cell/A-old", "vendor") / "upper.stl")
    write(tmp_path / "ws/src/cell/A-old/COLCON_IGNORE", "")
    if variable:
        monkeypatch.setenv(variable, str(tmp_path / root))
    assert mesh_of(own / "urdf", "package://vendor/upper.stl") == mesh


def test_f1_a_missing_package_is_named_once_and_never_stood_in_for(tmp_path):
    own = package(tmp_path / "arm", "my_arm")
    write_box(own / "meshes/base.stl")
    urdf = URDF.replace(FINGER, '<mesh filename="package://my_arm/meshes/base.stl"/>')
    with pytest.raises(MissingFileError, match=r"link l2: cannot find package://hand/") as raised:
        mesh_of(own, "package://hand/meshes/base.stl", urdf)
    assert str(raised.value).count("not installed") == 1
    assert raised.value.address == "package://hand/meshes/base.stl"


def test_f1_xacro_needs_only_the_packages_that_it_includes(tmp_path):
    head = '<robot name="boxes" xmlns:xacro="http://www.ros.org/wiki/xacro">'

    def read(tag):
        text = URDF.replace('<robot name="boxes">', head + tag)
        return read_description(RobotFiles(), Path(tmp_path), text)

    assert len(read('<gazebo><xacro:if value="1">$(find sim)/a.yaml</xacro:if></gazebo>').arm) == 6
    with pytest.raises(InputError, match=r"robot_description: package 'hand' is not") as raised:
        read('<xacro:include filename="$(find hand)/hand.xacro"/>')
    assert str(raised.value).count("not installed") == 1 and "Error" not in str(raised.value)
