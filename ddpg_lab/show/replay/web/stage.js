// The lit scene, as drawing/scene.py describes it. One canvas lies behind any number of views,
// which share a camera. A pose is { elbow, hand, goal, trail, lit }.
const { Vector3 } = THREE;
const UP = new Vector3(0, 1, 0), FIELD_OF_VIEW = 28, FIELD_PITCH = 0.78;
const SLOPE = Math.tan((FIELD_OF_VIEW * Math.PI) / 360);
const BALLS = [new THREE.SphereGeometry(1, 32, 16), new THREE.SphereGeometry(1, 16, 8)]; // near, far
const HEADER = 30; // pixels at the top of a view that are kept clear for its captions

// One arm's pose at any time, from rows of (arms, elbow/hand/goal, xyz).
function poseAt(rows, time, arm, lit) {
  const step = Math.floor(time), point = (t, part) => new Vector3().fromArray(rows[t], arm * 9 + part * 3);
  const next = Math.min(step + 1, rows.length - 1);
  const [elbow, hand, goal] = [0, 1, 2].map((part) => point(step, part).lerp(point(next, part), time - step));
  const past = Array.from({ length: Math.min(shape.trail_steps, step + 1) }, (_, age) => point(step - age, 1));
  return { elbow, hand, goal, lit, trail: [hand, ...past] };
}

function paint(size, draw) {
  const canvas = Object.assign(document.createElement("canvas"), { width: size, height: size });
  draw(canvas.getContext("2d"));
  return Object.assign(new THREE.CanvasTexture(canvas), { colorSpace: THREE.SRGBColorSpace, anisotropy: 4 });
}

// Clear where it faces the eye and dense at its edge, so that the hand shows inside it.
function bubble(colour, middle, edge) {
  return new THREE.ShaderMaterial({
    transparent: true,
    depthWrite: false,
    uniforms: { colour: { value: new THREE.Color(colour).convertLinearToSRGB() } },
    vertexShader: `
      varying vec3 facing, toEye;
      void main() {
        vec4 seen = modelViewMatrix * instanceMatrix * vec4(position, 1.0);
        facing = normalMatrix * normal;
        toEye = -seen.xyz;
        gl_Position = projectionMatrix * seen;
      }`,
    fragmentShader: `
      uniform vec3 colour;
      varying vec3 facing, toEye;
      void main() {
        vec3 n = normalize(facing), eye = normalize(toEye), sun = normalize(vec3(-0.45, 0.7, 0.55));
        float rim = pow(1.0 - clamp(dot(n, eye), 0.0, 1.0), 2.0);
        float shine = pow(max(dot(n, normalize(sun + eye)), 0.0), 120.0);
        vec3 shaded = mix(colour * (0.85 + 0.15 * dot(n, sun)), vec3(1.0), max(shine, rim / 4.0));
        gl_FragColor = vec4(shaded, max(mix(${middle}, ${edge}, rim), 0.8 * shine));
      }`,
  });
}

// Many copies of one shape, placed afresh for each picture.
class Copies extends THREE.InstancedMesh {
  static scratch = new THREE.Object3D();

  put(position, size = 1, length = size, direction = UP) {
    const copy = Copies.scratch;
    copy.position.copy(position);
    copy.scale.set(size, length, size);
    copy.quaternion.setFromUnitVectors(UP, direction);
    copy.updateMatrix();
    this.setMatrixAt(this.count++, copy.matrix);
    this.instanceMatrix.needsUpdate = true;
  }

  join(from, to, radius) {
    const along = to.clone().sub(from);
    if (along.length() > 1e-4) this.put(from.clone().lerp(to, 0.5), radius, along.length(), along.normalize());
  }
}

class Stage {
  stale = true;
  places = [];
  following = true; // whether a zoomed camera moves with the hand and the goal
  fitted = 1; // the camera's distance at which everything just fits
  sunward = new Vector3(...shape.sun);
  target = new Vector3(0, shape.aim, 0);
  camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW, 1, 1, 5000);
  scene = new THREE.Scene();

  constructor(views, mostArms) {
    this.views = views;
    try {
      this.renderer = new THREE.WebGLRenderer({ antialias: true, alpha: true });
    } catch (error) {
      warn("This needs WebGL, which this browser lacks or has turned off. A .gif or .png replay needs none.");
      throw error;
    }
    const canvas = this.renderer.domElement;
    this.renderer.shadowMap.enabled = true;
    canvas.addEventListener("webglcontextrestored", () => (this.stale = true));
    byId("app").hidden = false;
    byId("tiles").prepend(canvas);
    this.addLights();
    this.addFloor();
    this.addParts(mostArms);
    this.eyes = views.map(() => this.camera.clone(false));
    this.orbits = views.map((view) => this.addOrbit(view));
    const sizes = new ResizeObserver(() => this.fit());
    for (const element of [byId("tiles"), ...views]) sizes.observe(element);
  }

  addLights() {
    this.sun = new THREE.DirectionalLight("#fff6e8", 0.7);
    this.sun.position.copy(this.sunward).multiplyScalar(100);
    this.sun.castShadow = true;
    this.sun.shadow.camera.up.set(0, 0, -1);
    const lamp = new THREE.DirectionalLight("#fff6e8", 2.1); // over the viewer's shoulder
    lamp.position.set(-0.45, 0.7, 0.55);
    this.camera.add(lamp, lamp.target);
    this.scene.add(this.sun, this.camera, new THREE.HemisphereLight("#dbe5ff", "#7787b0", 1.15));
    this.scene.background = new THREE.Color(look.sky);
    this.scene.fog = new THREE.Fog(look.sky);
  }

  // The floor's layers are painted in order, without depth, so that they never flicker.
  addFloor() {
    const grid = paint(128, (pen) => {
      pen.fillStyle = look.grid;
      pen.fillRect(0, 0, 128, 128);
      pen.fillStyle = look.floor;
      pen.fillRect(1.5, 1.5, 125, 125);
    });
    grid.wrapS = grid.wrapT = THREE.RepeatWrapping;
    grid.repeat.setScalar(500);
    const sheet = (size, material, renderOrder) => {
      const mesh = new THREE.Mesh(new THREE.PlaneGeometry(size, size, 8, 8).rotateX(-Math.PI / 2), material);
      mesh.position.y = shape.floor;
      this.scene.add(Object.assign(mesh, { renderOrder }));
      return mesh;
    };
    sheet(2000, new THREE.MeshBasicMaterial({ map: grid, depthWrite: false }), -9);
    this.shade = sheet(1, new THREE.ShadowMaterial({ color: look.sky, opacity: 0.75, depthWrite: false }), -5);
    this.shade.receiveShadow = true;
  }

  addParts(arms) {
    const copies = (geometry, material, each, extra) => {
      const mesh = new Copies(geometry, material, arms * each);
      this.scene.add(Object.assign(mesh, { frustumCulled: false }, extra));
      return mesh;
    };
    const solid = (geometry, color, each) => {
      const material = new THREE.MeshPhongMaterial({ color, shininess: 70, specular: "#3c3c3c", fog: false });
      return copies(geometry, material, each, { castShadow: true });
    };
    const flat = (geometry, options, renderOrder) => {
      const material = new THREE.MeshBasicMaterial({ transparent: true, depthWrite: false, ...options });
      return copies(geometry.rotateX(-Math.PI / 2), material, 1, { renderOrder });
    };
    const soft = paint(64, (pen) => {
      const fade = (pen.fillStyle = pen.createRadialGradient(32, 32, 19, 32, 32, 32));
      fade.addColorStop(0, "#ffff");
      fade.addColorStop(1, "#fff0");
      pen.fillRect(0, 0, 64, 64);
    });
    const pool = (color) => flat(new THREE.CircleGeometry(1.25), { color, map: soft, opacity: 0.28 }, -6);
    const [ball] = BALLS, rod = (sides) => new THREE.CylinderGeometry(1, 1, 1, sides, 1, true);
    this.parts = {
      pad: flat(new THREE.CircleGeometry(shape.pad, 72), { color: look.pad, opacity: 0.8 }, -8),
      rim: flat(new THREE.RingGeometry(shape.pad - 0.07, shape.pad + 0.07, 72), { color: look.orbit }, -7),
      goalPool: pool(look.sky),
      litPool: pool(look.lit),
      orbit: flat(new THREE.TorusGeometry(1, 0.005, 3, 56), { color: look.orbit, opacity: 0.8 }, -1),
      link: solid(rod(14), look.link, 2),
      joint: solid(ball, look.joint, 2),
      hand: solid(ball, look.hand, 1),
      trail: copies(rod(5), new THREE.MeshBasicMaterial({ color: look.trail, fog: false }), shape.trail_steps),
      goal: copies(ball, bubble(look.goal, 0.1, 0.7), 1),
      lit: copies(ball, bubble(look.lit, 0.26, 0.95), 1),
    };
  }

  addOrbit(view) {
    const orbit = new THREE.OrbitControls(this.camera, view);
    view.style.touchAction = "pan-y"; // a finger that goes up or down scrolls the page
    // In a notebook, the wheel scrolls the notebook until the picture is clicked.
    Object.assign(orbit, { target: this.target, maxPolarAngle: 1.56, enablePan: false, enableZoom: !framed });
    view.addEventListener("pointerdown", () => (orbit.enableZoom = true), { capture: true });
    view.addEventListener("mouseleave", () => (orbit.enableZoom = !framed));
    view.style.cursor = "";
    orbit.addEventListener("change", () => (this.stale = true));
    view.addEventListener("keydown", (event) => {
      const action = {
        ArrowLeft: () => orbit.rotateLeft(-0.1),
        ArrowRight: () => orbit.rotateLeft(0.1),
        ArrowUp: () => orbit.rotateUp(0.1),
        ArrowDown: () => orbit.rotateUp(-0.1),
        "+": () => orbit.dollyIn(0.9),
        "=": () => orbit.dollyIn(0.9),
        "-": () => orbit.dollyOut(0.9),
      }[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    });
    return orbit;
  }

  // The camera as [yaw, pitch, distance], where a distance of 1 just fits everything.
  get angle() {
    const { x, y, z } = this.camera.position.clone().sub(this.target), distance = Math.hypot(x, y, z);
    return [Math.atan2(x, z), Math.asin(y / distance), distance / this.fitted];
  }

  set angle([yaw, pitch, distance]) {
    this.camera.position.setFromSphericalCoords(distance * this.fitted, Math.PI / 2 - pitch, yaw).add(this.target);
    this.camera.lookAt(this.target);
    this.stale = true;
  }

  // Make room for this many arms. The camera stays as it is unless their number changes.
  arrange(arms, pitch = arms > 1 ? FIELD_PITCH : shape.pitch) {
    if (arms !== this.arms) {
      [this.arms, this.pitch] = [arms, pitch];
      this.angle = [shape.yaw, this.pitch, 1];
    }
    this.fit();
  }

  fit() {
    const { width, height } = this.views[0].getBoundingClientRect(), tiles = byId("tiles");
    if (!width || !height) return;
    this.renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
    this.renderer.setSize(tiles.clientWidth, tiles.clientHeight, false);
    this.camera.setViewOffset(width, height - HEADER, 0, -HEADER, width, height);

    const columns = clamp(Math.round(Math.sqrt(this.arms * this.camera.aspect * 0.7)), 1, this.arms);
    const rows = Math.ceil(this.arms / columns);
    this.places = Array.from({ length: this.arms }, (_, arm) => {
      const row = Math.floor(arm / columns), inRow = Math.min(columns, this.arms - row * columns);
      return new Vector3((arm % columns) - (inRow - 1) / 2, 0, 1.15 * ((rows - 1) / 2 - row)).multiplyScalar(shape.spacing);
    });

    const angle = this.angle;
    const outline = this.places.flatMap((place) =>
      [[1, 0], [-1, 0], [0, 1], [0, -1]].flatMap(([x, z]) =>
        [shape.floor, 1.5].map((y) => new Vector3(x * shape.pad, y, z * shape.pad).add(place))));
    this.target.set(0, shape.aim, (rows - 1) * shape.spacing * 0.07); // the near rows look larger
    this.fitted = 1.04 * Math.max(...outline.map((point) => {
      const { x, y, z } = point.sub(this.target).applyAxisAngle(new Vector3(1, 0, 0), this.pitch);
      return z + Math.max(Math.abs(x) / this.camera.aspect, Math.abs(y)) / SLOPE;
    }));
    this.angle = angle;
    for (const orbit of this.orbits) Object.assign(orbit, { minDistance: 16, maxDistance: 3 * this.fitted });

    this.reach = (Math.max(columns, 1.15 * rows) * shape.spacing) / 2 + 5;
    const { shadow } = this.sun, texels = this.arms > 1 ? 1024 : 512;
    Object.assign(shadow.camera, { left: -this.reach, right: this.reach, top: this.reach, bottom: -this.reach });
    shadow.camera.updateProjectionMatrix();
    shadow.mapSize.setScalar(texels);
    shadow.radius = this.arms > 1 ? 1 : 2.5;
    this.shade.scale.setScalar(2 * this.reach);
  }

  // Puts a view's own camera where the shared one is. Zoomed in on one arm, it also turns to the
  // hand and the goal, and comes no closer than keeps both in the picture.
  aim(eye, { hand, goal }, goalSize) {
    eye.copy(this.camera, false);
    const zoom = this.angle[2];
    if (this.arms > 1 || zoom > 0.999) return;
    const radius = hand.distanceTo(goal) / 2 + Math.max(goalSize / 2, shape.hand);
    const nearest = radius / Math.sin(Math.atan(SLOPE * Math.min(eye.aspect, 1)));
    const share = Math.min(5 * (1 - zoom), 1), back = Math.max(nearest - zoom * this.fitted, 0);
    const shift = hand.clone().lerp(goal, 0.5).sub(this.target);
    eye.position.addScaledVector(shift, share);
    eye.translateZ(share * back);
  }

  // `posesOf` holds, for each view, the pose of each of its arms.
  draw(posesOf, goalSize) {
    const { renderer, scene } = this, canvas = renderer.domElement.getBoundingClientRect();
    const far = this.arms > 1 && this.angle[2] > 0.6; // a phone draws a field of coarse balls faster
    for (const name of ["joint", "hand", "goal", "lit"]) this.parts[name].geometry = BALLS[Number(far)];
    renderer.setScissorTest(false);
    renderer.setClearAlpha(0);
    renderer.clear();
    renderer.setScissorTest(true);
    this.views.forEach((view, index) => {
      for (const part of Object.values(this.parts)) part.count = 0;
      this.places.forEach((place, arm) => this.putArm(posesOf[index][arm], place, goalSize));
      const { left, bottom, width, height } = view.getBoundingClientRect();
      renderer.setViewport(left - canvas.left, canvas.bottom - bottom, width, height);
      renderer.setScissor(left - canvas.left, canvas.bottom - bottom, width, height);
      if (this.following) this.aim(this.eyes[index], posesOf[index][0], goalSize);
      scene.fog.near = this.eyes[index].position.distanceTo(this.target) - 5;
      scene.fog.far = scene.fog.near + 45 + 1.6 * this.reach;
      renderer.render(scene, this.eyes[index]);
    });
    this.stale = false;
  }

  putArm(pose, place, goalSize) {
    const { parts } = this, placed = (point) => point.clone().add(place);
    const [elbow, hand, goal] = [pose.elbow, pose.hand, pose.goal].map(placed), trail = pose.trail.map(placed);
    parts.pad.put(place.clone().setY(shape.floor));
    parts.rim.put(place.clone().setY(shape.floor));
    parts.orbit.put(place.clone().setY(goal.y), Math.hypot(pose.goal.x, pose.goal.z));
    parts.link.join(place, elbow, shape.link);
    parts.link.join(elbow, hand, shape.link);
    parts.joint.put(place, shape.shoulder);
    parts.joint.put(elbow, shape.elbow);
    parts.hand.put(hand, shape.hand);
    for (let age = 1; age < trail.length; age++) {
      parts.trail.join(trail[age - 1], trail[age], shape.trail * (1 - age / (shape.trail_steps + 1)));
    }
    parts[pose.lit ? "lit" : "goal"].put(goal, goalSize / 2);
    const spot = goal.clone().addScaledVector(this.sunward, (shape.floor - goal.y) / this.sunward.y);
    parts[pose.lit ? "litPool" : "goalPool"].put(spot, goalSize / 2);
  }

  // Where a point of the scene is within a view, as CSS.
  onScreen(point) {
    const { x, y, z } = point.clone().project(this.camera);
    return { left: `${50 + 50 * x}%`, top: `${50 - 50 * y}%`, visibility: Math.abs(z) < 1 ? "" : "hidden" };
  }

  // The line of sight under the pointer.
  ray({ clientX, clientY }) {
    const { left, top, width, height } = this.views[0].getBoundingClientRect(), caster = new THREE.Raycaster();
    caster.setFromCamera({ x: (2 * (clientX - left)) / width - 1, y: 1 - (2 * (clientY - top)) / height }, this.eyes[0]);
    return caster.ray;
  }
}
