import pickle

import pytest

from cmax_ros import files
from cmax_ros.errors import InputError


class Inner(files.Strict):
    max_velocity: files.Positive = 1.0


class Sample(files.Strict):
    xi: files.Number = 0.05
    goal: tuple[files.Number, ...] = ()
    joints: dict[str, Inner] | None = None


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "é cell.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return files.parse(Sample, files.read_yaml(path), path)

    return read


def test_integers_and_exponents_are_read_as_floats(read):
    sample = read("xi: 1\ngoal: [0, -2, 1e-3, 1E2, .5, -.5, 010]\njoints: {a: {max_velocity: 2}}")
    assert sample.goal == (0, -2, 0.001, 100, 0.5, -0.5, 10)
    values = (sample.xi, sample.joints["a"].max_velocity, *sample.goal)
    assert all(type(value) is float for value in values)


@pytest.mark.parametrize("value", ["true", "yes", ".nan", "nan", "-.inf", "fast", "0,5", "1:30"])
def test_booleans_nan_and_words_are_refused_by_key_name(read, value):
    with pytest.raises(InputError, match=r"joints\.a\.max_velocity should be"):
        read(f"joints:\n  a:\n    max_velocity: {value}")


def test_f5_a_quoted_number_is_a_number(read):
    assert read("xi: '0.1'\ngoal: [\" 1e-3\", \u22122, !degrees 180]").goal[:2] == (0.001, -2)
    assert read("xi: '0.1'").xi == 0.1
    assert read("xi: !degrees 180").xi == pytest.approx(3.14159265)


def test_an_error_carries_its_data_through_a_prefix_and_a_pickle():
    with pytest.raises(InputError) as raised, files.about("cell.yaml"):
        raise files.unknown("joint", "j9", ["j1", "j2"])
    error = pickle.loads(pickle.dumps(raised.value))
    assert str(error) == "cell.yaml: unknown joint 'j9'; choose from: j1, j2"
    assert (error.name, error.choices) == ("j9", ("j1", "j2"))


def test_a_windows_file_reads_the_same(read):
    assert read("\ufeff# réglage\r\n---\r\nxi: 0.5  # rad\r\n\r\n") == read("xi: 0.5")


def test_aliases_and_merges_work(read):
    assert read("joints: {a: &x {max_velocity: 3}, b: {<<: *x}}").joints["b"].max_velocity == 3


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("xj: 1", "unknown key 'xj'; choose from: xi, goal, joints"),
        ("joints: {a: {speed: 1}}", "unknown key 'joints.a.speed'; choose from: max_velocity"),
        ("xi: 1\nxi: 2", "line 2: duplicate key 'xi'"),
        ("joints:\n\ta: {}", "not tabs"),
        ("goal:\u00a0[]\nxi: 1", r"near 'goal:\\xa0"),
        ("", "one YAML document"),
        ("xi: 1\n---\nxi: 2", "one YAML document"),
        ("xi: !!python/name:os.getcwd", "line 1"),
        ("xi: 1".encode("utf-16"), "save it as UTF-8"),
        (LAUGHS, "expands to more than"),
        ("a: &a [*a]", "expands to more than"),
        ("a: " + "[" * 100 + "]" * 100, "nests more than"),
        ("#" * (files.MAX_BYTES + 1), "too large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_folder_or_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="is not a file"):
        files.read_yaml(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        files.read_yaml(tmp_path / "absent.yaml")
