import copy
import shutil

import pytest


def _copy_of_root(request, tmp_path_factory):
    """A data root that l5kit may write its agents_mask into."""
    if request.param == "town":
        source = request.getfixturevalue("town")
    else:
        source = request.getfixturevalue("real_data") / request.param
    copied = tmp_path_factory.mktemp("root") / "data"
    shutil.copytree(source, copied, copy_function=shutil.copyfile)
    for folder in [copied, *copied.rglob("*/")]:
        folder.chmod(0o755)
    return copied


@pytest.fixture(scope="session", params=["town", "lyft-real"])
def root(request, tmp_path_factory):
    return _copy_of_root(request, tmp_path_factory)


@pytest.fixture(scope="session", params=["town", "lyft"])
def aerial_root(request, tmp_path_factory):
    """Lyft's real map comes with no aerial image, so the real scene here lies on a stand-in."""
    return _copy_of_root(request, tmp_path_factory)


@pytest.fixture(scope="session")
def stock(l5kit):
    """Builds l5kit's own objects. It takes seconds to load a map, so each is loaded once."""
    from l5kit.rasterization import semantic_rasterizer

    maps, load = {}, semantic_rasterizer.MapAPI

    def load_once(path, world_to_ecef):
        if path not in maps:
            maps[path] = load(path, world_to_ecef)
        return maps[path]

    class Stock:
        @staticmethod
        def rasterizer(cfg, root):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(semantic_rasterizer, "MapAPI", load_once)
                manager = l5kit.data.LocalDataManager(root)
                return l5kit.rasterization.build_rasterizer(copy.deepcopy(cfg), manager)

        @staticmethod
        def scenes(root):
            return l5kit.data.ChunkedDataset(str(root / "scenes/sample.zarr")).open()

        @classmethod
        def dataset(cls, kind, cfg, root, rasterizer=None, **options):
            rasterizer = rasterizer or cls.rasterizer(cfg, root)
            return getattr(l5kit.dataset, kind)(cfg, cls.scenes(root), rasterizer, **options)

    return Stock
