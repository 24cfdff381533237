"""Drawing flat, textured faces as a pinhole camera sees them."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform

NEAR_M = 0.05
UNIT_SQUARE = np.array([[0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]], float)


class Face:
    """A rectangle in the map: its top left corner, and its edges to the right and down.

    `paint` is a texture, or one BGR colour. Only the front is visible.
    """

    def __init__(self, corner: Array, right: Array, down: Array, paint: Array) -> None:
        self.corner, self.right, self.down = corner, right, down
        self.normal = np.cross(down, right)
        self.levels = [np.ascontiguousarray(paint)]
        while paint.ndim == 3 and min(paint.shape[:2]) >= 16:
            size = paint.shape[1] * 2 // 3, paint.shape[0] * 2 // 3
            paint = cv2.resize(paint, size, interpolation=cv2.INTER_AREA)
            self.levels.append(paint)


class Raster:
    """One image under way. Draw far faces first."""

    def __init__(self, camera: Camera, map_from_camera: Transform, background: Image) -> None:
        self.pixels = background.copy()
        self._eye = map_from_camera.translation
        self._projection = camera.matrix @ map_from_camera.rotation.T
        # The frustum's sides: a visible homogeneous pixel has a positive product with each.
        self._sides = np.array(
            [[1, 0, 1], [0, 1, 1], [-1, 0, camera.width], [0, -1, camera.height]], float
        )

    def sees(self, points: Array) -> bool:
        """False if the points' convex hull is certainly out of view."""
        inside = (points - self._eye) @ self._projection.T @ self._sides.T > 0
        return bool(inside.any(0).all())

    def draw(self, face: Face) -> None:
        if face.normal @ (self._eye - face.corner) <= 0:
            return
        pixel_from_face = self._projection @ np.c_[face.right, face.down, face.corner - self._eye]
        outline = self._clipped(UNIT_SQUARE @ pixel_from_face.T)
        if len(outline) < 3:
            return
        xy = outline[:, :2] / outline[:, 2:]
        polygon = np.round(xy * 16).astype(np.int32)
        if face.levels[0].ndim == 1:
            cv2.fillConvexPoly(self.pixels, polygon, face.levels[0].tolist(), cv2.LINE_AA, 4)
            return
        left, top = np.maximum(np.floor(xy.min(0)), 0).astype(int)
        right, bottom = np.ceil(xy.max(0)).astype(int) + 1
        target = self.pixels[top:bottom, left:right]
        if not target.size:
            return
        # The smallest texture that still has a texel for each pixel keeps aliasing low.
        height_px = np.linalg.norm(pixel_from_face[:2, 1]) / outline[:, 2].mean()
        texture = next((t for t in face.levels[::-1] if len(t) >= height_px), face.levels[0])
        rows, columns = texture.shape[:2]
        face_from_texel = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]) / [[columns], [rows], [1]]
        warp = (
            np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]]) @ pixel_from_face @ face_from_texel
        )
        size = target.shape[1], target.shape[0]
        warped = cv2.warpPerspective(texture, warp, size, borderMode=cv2.BORDER_REPLICATE)
        mask = np.zeros(target.shape[:2], np.uint8)
        cv2.fillConvexPoly(mask, polygon - np.array([left, top], np.int32) * 16, [1], cv2.LINE_8, 4)
        cv2.copyTo(warped, mask, target)

    def _clipped(self, outline: Array) -> Array:
        """The part of a convex polygon inside the frustum (Sutherland and Hodgman)."""
        for side, least in ((np.array([0, 0, 1]), NEAR_M), *((side, 0) for side in self._sides)):
            depth = outline @ side - least
            if (depth >= 0).all():
                continue
            kept = []
            for i in range(len(outline)):
                if depth[i - 1] * depth[i] < 0:
                    share = depth[i - 1] / (depth[i - 1] - depth[i])
                    kept.append(outline[i - 1] + share * (outline[i] - outline[i - 1]))
                if depth[i] >= 0:
                    kept.append(outline[i])
            outline = np.array(kept).reshape(-1, 3)
        return outline
