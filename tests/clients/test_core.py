"""tesseract-core's client."""

import numpy as np
import pydantic
import pytest
from cases import BLOCK_DROP, BLOCK_SLOPE, block
from tesseract_core import Tesseract

OUTPUTS = ["pressure_drop", "heat_transfer"]


def test_every_endpoint(client):
    assert client.health()["status"] == "ok"
    outputs = client.apply(block(reynolds=np.float64(5), fields=["velocity"]))
    assert outputs["pressure_drop"] == pytest.approx(BLOCK_DROP, rel=2e-6)
    assert outputs["velocity"].shape == (3, 6, 8, 6)
    assert outputs["diagnostics"]["compressible"].dtype == bool

    shapes = {"chi": (6, 8, 6), "inlet_velocity": (3,)}
    types = client.abstract_eval(
        {name: {"shape": shape, "dtype": "float64"} for name, shape in shapes.items()}
    )
    assert types["pressure_drop"] == {"shape": [], "dtype": "float64"}

    jacobian = client.jacobian(block(), ["chi", "inlet_velocity"], OUTPUTS)
    assert jacobian["pressure_drop"]["inlet_velocity"][1] == pytest.approx(BLOCK_SLOPE, rel=1e-5)
    tangent = np.random.default_rng(0).random((6, 8, 6))
    slopes = client.jacobian_vector_product(block(), ["chi"], OUTPUTS, {"chi": tangent})
    for output in OUTPUTS:
        gradient = client.vector_jacobian_product(block(), ["chi"], [output], {output: 1.0})["chi"]
        np.testing.assert_allclose(gradient, jacobian[output]["chi"], atol=1e-5 * np.linalg.norm(gradient))
        assert slopes[output] == pytest.approx(np.sum(gradient * tangent), rel=2e-5)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32])
def test_arrays_in_any_dtype_and_order(client, dtype):
    chi = np.zeros((6, 8, 7))
    chi[1, 3:5, 2:4] = 1
    expected = client.apply(block(chi=chi))["pressure_drop"]
    assert client.apply(block(chi=np.asfortranarray(chi.astype(dtype))))["pressure_drop"] == expected


@pytest.mark.parametrize("compression", ["none", "lz4"])
@pytest.mark.parametrize("output_format", ["json", "json+base64", "json+binref"])
def test_every_format_gives_the_same_bits(serve, tmp_path, output_format, compression):
    client = Tesseract.from_url(serve(f"--output-path={tmp_path}"), server_output_path=tmp_path)
    inputs = block(fields=["density", "velocity"])
    expected = client.apply(inputs)
    outputs = client.with_encoding(output_format=output_format, compression=compression).apply(inputs)
    np.testing.assert_equal(outputs, expected)
    assert bool(list(tmp_path.glob("run_*/*.bin"))) == (output_format == "json+binref")


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"reynold": 5}, "reynold", "did you mean `reynolds`"),
        ({"chi": np.full((6, 8, 6), np.nan)}, "chi", "chi"),
        ({"chi": np.zeros((2, 6, 8, 6))}, "chi", "vmap_method"),
        ({"max_steps": 3}, "max_steps", "residual"),
    ],
)
def test_a_refusal_is_a_validation_error(client, changes, field, words):
    with pytest.raises(pydantic.ValidationError, match=words) as refusal:
        client.apply(block(**changes))
    assert refusal.value.errors()[0]["loc"][-1] == field


def test_a_large_refused_upload_still_gets_its_reason(serve):
    large = block(chi=np.zeros((128, 128, 128)))
    with pytest.raises(RuntimeError, match="--max-body"):
        Tesseract.from_url(serve("--max-body=1MB")).apply(large)


def test_a_list_of_numpy_scalars_or_rows_is_an_array(client):
    expected = client.apply(block())["pressure_drop"]
    velocity = [np.float64(0), np.array(0.02), np.int32(0)]
    assert client.apply(block(inlet_velocity=velocity, chi=list(block()["chi"])))["pressure_drop"] == expected
