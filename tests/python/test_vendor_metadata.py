"""What vendors' files state of their channels, times and places."""

import numpy as np
import pytest
from vendor_files import INDEX, NA, VOXEL, write_czi_tiles, write_dv, write_lif, write_nd2

from rldecon._vendors import open_vendor_file

# Positions, T, C, Z, Y, X.
SAMPLES = np.ones((2, 4, 2, 3, 11, 21), np.uint16)
# With a pause, which a mean would count.
TIMES = np.array([5.0, 7.0, 9.0, 60.0])
# From the middle of a plane to its first pixel.
CORNER = np.array([0, 5 * VOXEL["y"], 10 * VOXEL["x"]])


def assert_states(channel, **expected):
    assert {name: getattr(channel, name) for name in expected} == pytest.approx(expected)


def test_a_real_nd2_has_bright_field_and_three_dyes(public_data):
    lazy = open_vendor_file(str(public_data / "nikon/four_channels.nd2"))
    assert [(c.name, c.modality, c.emission, c.excitation) for c in lazy.channels] == [
        ("Mono", "transmitted", None, None),
        ("DAPI", "widefield", 450, 405),
        ("FITC BP", "widefield", 512, 488),
        ("TRITC BP", "widefield", 595, 561),
    ]
    assert_states(lazy.channels[1], colour=0x0033FF, na=0.75, index=1, magnification=20)


def open_nd2(path, plane=(), picture=(), chunks=()):
    """Its second position. `plane` is for the second channel."""

    def edit(parts):
        parts["ImageMetadataSeq|0!"] |= {"dObjectiveMag": 20.0, "dZoom": 1.5, **dict(picture)}
        parts["ImageMetadataSeq|0!"]["sPicturePlanes"]["sPlane"]["a1"].update(plane)
        parts.update(chunks)

    write_nd2(path / "a.nd2", SAMPLES, edit=edit)
    return open_vendor_file(f"{path}/a.nd2:1")


@pytest.mark.parametrize(
    ("mask", "modality", "method", "airy"),
    [
        (0x101, "widefield", "fluorescence", None),
        (0x201, "confocal", "laserScanConfocal", 50 / 20 / (1.22 * 0.61 / NA)),
        (0x401, "confocal", "spinningDiskConfocal", 50 / 30 / (1.22 * 0.61 / NA)),
        (0x402, "transmitted", "brightfield", None),
        (0x10201, "other", "multiphoton", None),
        (0x20101, "other", "TIRF", None),
    ],
)
def test_an_nd2_channels_method(tmp_path, mask, modality, method, airy):
    plane = {"uiModalityMask": mask, "dPinholeDiameter": 50.0, "uiColor": 0x0080FF}
    channel = open_nd2(tmp_path, plane).channels[1]
    assert_states(channel, modality=modality, method=method, pinhole_airy=airy, colour=0xFF8000)


def test_an_nd2s_devices_tell_of_its_disc_and_its_laser(tmp_path):
    text = "Plane #1: Plane #2: CSU-W1, Observation Mode: Confocal ExW:488; Power: 9.0; On "
    text += "ExW:561; Power: 10.0; On ExW:594; Power: 0.0; On"
    lazy = open_nd2(tmp_path, chunks={"ImageTextInfo!": {"TextInfoItem_5": text}})
    assert lazy.channels[0].modality == "widefield"
    assert_states(lazy.channels[1], modality="confocal", pinhole=50, excitation=561)
    assert "standard pinholes" in lazy.notes[0]


@pytest.mark.parametrize(
    ("name", "modality"),
    [
        ("DIC", "transmitted"),
        ("Jo_BF 2", "transmitted"),
        ("DiA", "widefield"),
        ("td-Tomato", "widefield"),
    ],
)
def test_transmitted_light_is_known_by_its_name(tmp_path, name, modality):
    plane = {"sDescription": name, "pFluorescentProbe": {"m_sName": ""}}
    assert_states(open_nd2(tmp_path, plane).channels[1], name=name, modality=modality)


@pytest.mark.parametrize(
    ("objective", "na", "stated", "index"),
    [
        ("Apo 60x WI", 1.2, 1.0, 1.333),
        ("Apo 40x/0.8W", 0.8, 1.0, 1.333),
        ("Apo 100x Oil", 1.4, -1.0, 1.518),
        ("Apo 100x Oil", 1.4, 1.512, 1.512),
        ("Apo 100x", 1.4, 1.0, None),
    ],
)
def test_an_index_that_nobody_set_comes_from_the_name(tmp_path, objective, na, stated, index):
    picture = {"wsObjectiveName": objective, "dObjectiveNA": na, "dRefractIndex1": stated}
    assert open_nd2(tmp_path, picture=picture).channels[0].index == index


def test_an_nd2s_times_and_places(tmp_path):
    times = {"CustomData|AcqTimesCache!": np.repeat(TIMES * 1e3, 6).tobytes()}
    lazy = open_nd2(tmp_path, picture={"dZPos": 30.0}, chunks=times)
    assert lazy.frame_interval == 2
    assert lazy.position == pytest.approx([30, 0, 1] - CORNER)
    lazy = open_nd2(tmp_path, picture={"bCalibrated": False})
    assert (lazy.voxel_size, lazy.position) == ((VOXEL["z"], 0, 0), (None, None, None))


def open_czi(path, channel="", dimensions=""):
    xml = f"""<Instrument><Objectives><Objective Id="a"><LensNA>0.1</LensNA></Objective>
      <Objective Id="b" Name="40x"><LensNA>1.2</LensNA><Immersion>Water</Immersion></Objective>
      </Objectives></Instrument><Image><ComponentBitCount>12</ComponentBitCount>
      <ObjectiveSettings><ObjectiveRef Id="b"/></ObjectiveSettings><Dimensions>{dimensions}
      <Channels><Channel Name="&lt;µ&gt;">{channel}</Channel></Channels></Dimensions></Image>"""
    write_czi_tiles(
        path / "a.czi", [(SAMPLES[0, 0, 0, 0], {"T": t}, (9, 9), 0) for t in range(4)], xml
    )
    return open_vendor_file(str(path / "a.czi"))


@pytest.mark.parametrize(
    ("mode", "more", "modality", "method"),
    [
        ("", {}, "unknown", ""),
        ("WideField", {"ContrastMethod": "Fluorescence"}, "widefield", "WideField"),
        ("SPIM", {}, "lightsheet", "SPIM"),
        ("LatticeLightsheet", {}, "other", "LatticeLightsheet"),
        ("SpinningDiskConfocal", {"ContrastMethod": "Phase"}, "transmitted", "Phase"),
        (
            "LaserScanningConfocalMicroscopy",
            {"ChannelType": "AiryScanRawSr"},
            "other",
            "AiryScanRawSr",
        ),
        (
            "LaserScanningConfocalMicroscopy",
            {"EmissionWavelength": 520, "ExcitationWavelength": 920},
            "other",
            "multiphoton",
        ),
    ],
)
def test_a_czi_channels_method(tmp_path, mode, more, modality, method):
    tags = "".join(f"<{k}>{v}</{k}>" for k, v in {"AcquisitionMode": mode, **more}.items())
    assert_states(open_czi(tmp_path, tags).channels[0], modality=modality, method=method)


def test_a_czis_optics_times_and_places(tmp_path):
    lazy = open_czi(
        tmp_path,
        """<AcquisitionMode>LaserScanningConfocalMicroscopy</AcquisitionMode><Color>#FF00A1FF</Color>
        <DetectionWavelength><Ranges>420-480</Ranges></DetectionWavelength>
        <ExcitationWavelength>353</ExcitationWavelength><PinholeSizeAiry>1.5</PinholeSizeAiry>
        <LightSourcesSettings><LightSourceSettings><Wavelength>405</Wavelength>
        </LightSourceSettings></LightSourcesSettings>""",
        """<T><Positions><List><Offsets>5 7 9 60</Offsets></List></Positions></T>
        <S><Scenes><Scene Index="0"><Positions><Position X="100" Y="-50" Z="3"/></Positions>
        </Scene></Scenes></S>""",
    )
    assert_states(
        lazy.channels[0], name="<µ>", colour=0x00A1FF, objective="40x", na=1.2, index=1.333
    )
    assert_states(lazy.channels[0], emission=450, excitation=405, pinhole_airy=1.5)
    assert (lazy.frame_interval, lazy.significant_bits) == (2, 12)
    assert lazy.position == pytest.approx([3, -50, 100] - CORNER)


def open_lif(path, *changes):
    def edit(xml):
        for old, new in changes:
            xml = xml.replace(old, new)
        return xml

    write_lif(path / "a.lif", SAMPLES[:1], edit)
    return open_vendor_file(str(path / "a.lif"))


@pytest.mark.parametrize(("unit", "factor"), [("", 0), ("px", 0), ("mm", 1e-3)])
def test_a_lifs_lengths_follow_their_unit(tmp_path, unit, factor):
    lazy = open_lif(tmp_path, ('Unit="m"', f'Unit="{unit}"'))
    assert lazy.voxel_size == pytest.approx([size * factor for size in VOXEL.values()])


def test_a_lifs_times_and_places(tmp_path):
    stamps = " ".join(f"{int(time * 1e7) + 2**57:x}" for time in np.repeat(TIMES, 6))
    lazy = open_lif(
        tmp_path,
        ("</Image>", f"<TimeStampList>{stamps}</TimeStampList></Image>"),
        ("Numerical", 'StagePosX="1e-4" StagePosY="2e-4" SwapXY="1" FlipY="1" Numerical'),
    )
    assert lazy.frame_interval == 2
    assert lazy.position == pytest.approx([0, -100, 200] - CORNER)


@pytest.mark.parametrize(
    ("detector", "sted", "modality"),
    [
        ("Internal", 0, "confocal"),
        ("Internal", 1, "other"),
        ("TLD", 1, "transmitted"),
        ("RLD", 0, "other"),
    ],
)
def test_a_lifs_sequential_scan(tmp_path, detector, sted, modality):
    def step(number, kind, laser, sted):
        return f"""<ATLConfocalSettingDefinition IsSTEDActive="{sted}"
          Pinhole="9e-5" PinholeAiry="1">
          <Spectro><MultiBand Channel="1" LeftWorld="500" RightWorld="540" DyeName="Leica/FITC"/>
          <MultiBand Channel="2" LeftWorld="600" RightWorld="680"/></Spectro>
          <AotfList><Aotf><LaserLineSetting LaserLine="{laser}" IntensityDev="2"/>
          <LaserLineSetting LaserLine="496" IntensityDev="0"/></Aotf></AotfList>
          <DetectorList><Detector Channel="{3 - number}" IsActive="0"/>
          <Detector Channel="{number}" IsActive="1" ScanType="{kind}"/></DetectorList>
          </ATLConfocalSettingDefinition>"""

    steps = step(1, "Internal", 488, 0) + step(2, detector, 561, sted)
    first, second = open_lif(
        tmp_path,
        ('"HardwareSetting"', '"HardwareSetting" DataSourceTypeName="Confocal"'),
        (
            "</Attachment>",
            f"<LDM_Block_Sequential_List>{steps}</LDM_Block_Sequential_List></Attachment>",
        ),
        ('LUTName=""', 'LUTName="Cyan"'),
    ).channels
    assert_states(first, name="FITC", colour=0x00FFFF, modality="confocal", na=NA, index=INDEX)
    # Leica's Airy unit is that of 580 nm.
    assert_states(first, emission=520, excitation=488, pinhole=90, pinhole_airy=580 / 520)
    assert second.modality == modality
    assert second.emission == (None if modality == "transmitted" else 640)


def test_a_lifs_camera(tmp_path):
    channels = """<WideFieldChannelConfigurator>
      <WideFieldChannelInfo ContrastingMethodName="TL-PH"/>
      <WideFieldChannelInfo ContrastingMethodName="FLUO" FluoCubeName="GFP" EmissionWavelength="525"
      ILLEDWavelength0="390" ILLEDActiveState0="0" ILLEDWavelength1="475" ILLEDActiveState1="1"/>
      </WideFieldChannelConfigurator></ATLCameraSettingDefinition>"""
    first, second = open_lif(
        tmp_path,
        ('"HardwareSetting"', '"HardwareSetting" DataSourceTypeName="Camera"'),
        ("ATLConfocal", "ATLCamera"),
        ("/></Attachment>", f">{channels}</Attachment>"),
    ).channels
    assert_states(first, modality="transmitted", method="TL-PH")
    assert_states(second, name="GFP", modality="widefield", emission=525, excitation=475, na=NA)


def test_a_lif_of_las_af(tmp_path):
    records = """<ScannerSettingRecord Identifier="dblPinhole" Variant="9.5e-5"/>
      <FilterSettingRecord Attribute="Objective" Variant="HCX PL APO  63.0x1.40 OIL"/>
      <FilterSettingRecord Attribute="NumericalAperture" Variant="1.4"/>
      <FilterSettingRecord Attribute="Intensity" Description="AOTF (488)" Variant="12"/>
      <FilterSettingRecord ObjectName="PMT 2" ClassName="CDetectionUnit" Variant="Active"/>
      <FilterSettingRecord ObjectName="PMT Trans" ClassName="CDetectionUnit" Variant="Active"/>
      <FilterSettingRecord ObjectName="SP Mirror Channel 2" Attribute="Wavelength" Variant="500"/>
      <FilterSettingRecord ObjectName="SP Mirror Channel 2" Attribute="Wavelength" Variant="550"/>
    """
    newer = f'<ATLConfocalSettingDefinition NumericalAperture="{NA}" RefractionIndex="{INDEX}"/>'
    first, second = open_lif(tmp_path, (newer, records)).channels
    assert_states(first, modality="confocal", na=1.4, index=1.518, magnification=63, pinhole=95)
    assert_states(first, emission=525, excitation=488)
    assert second.modality == "transmitted"


def test_a_deltavision_files_optics_times_and_places(tmp_path):
    records = np.zeros((4, 6, 14))
    records[..., 1] = TIMES[:, None]
    records[..., 2:5], records[..., 10] = (100, -50, 3), 390
    write_dv(tmp_path / "a.dv", SAMPLES, [("<h", 162, 10003), ("<h", 200, -50)], records)
    lazy = open_vendor_file(str(tmp_path / "a.dv"))
    assert_states(lazy.channels[0], modality="widefield", na=1.35, index=1.518, excitation=390)
    assert lazy.channels[1].modality == "transmitted"
    assert lazy.frame_interval == 2
    assert lazy.position == pytest.approx([3, -50, 100] - CORNER)


def test_deltavisions_placeholder_is_no_length(tmp_path):
    write_dv(tmp_path / "a.dv", SAMPLES, [("<3f", 40, 1, 1, 1)])
    assert open_vendor_file(str(tmp_path / "a.dv")).voxel_size == (0, 0, 0)


def test_deltavisions_raw_structured_illumination_has_no_model(tmp_path):
    records = np.ones((15, 14))
    records[:, 4] = np.arange(15) // 5
    write_dv(tmp_path / "a.dv", np.ones((1, 1, 1, 15, 4, 4), np.uint16), records=records)
    channel = open_vendor_file(str(tmp_path / "a.dv")).channels[0]
    assert_states(channel, modality="other", method="structured illumination")
