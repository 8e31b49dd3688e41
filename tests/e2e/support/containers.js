// Runs the containers of the Kubernetes and Compose files with their own users, mounts, flags and variables.
'use strict';

const fs = require('node:fs');
const YAML = require('yaml');
const { complete, build, newFolder, root } = require('./processes');

const deploy = `${root}/agent/deploy`;
const parse = (file) => YAML.parse(fs.readFileSync(`${deploy}/${file}`, 'utf8'), { merge: true });
const dockerfile = (word) => fs.readFileSync(`${deploy}/Dockerfile`, 'utf8').match(new RegExp(`^${word} (.*)`, 'm'))[1];

const image = {
  user: parseInt(dockerfile('USER'), 10),
  env: Object.fromEntries(
    dockerfile('ENV')
      .split(' ')
      .map((pair) => pair.split('=')),
  ),
  entrypoint: JSON.parse(dockerfile('ENTRYPOINT')),
  command: JSON.parse(dockerfile('CMD')),
};
const fromImage = (container, words = image.command) => ({
  ...container,
  user: container.user ?? image.user,
  env: { ...image.env, ...container.env },
  command: [...image.entrypoint, ...words],
});

function ofKubernetes() {
  const { initContainers, containers } = parse('kubernetes/deployment.yaml').spec.template.spec;
  const described = ({ securityContext: security, env = [], volumeMounts }) => ({
    user: security.runAsUser,
    isReadOnly: security.readOnlyRootFilesystem,
    dropsCapabilities: security.capabilities.drop.includes('ALL'),
    env: Object.fromEntries(env.filter(({ value }) => value).map(({ name, value }) => [name, value])),
    mounts: volumeMounts.map(({ name, mountPath, readOnly }) => [name, mountPath, readOnly]),
  });
  const [installer, agent] = initContainers.map((each) => fromImage(described(each), each.args));
  // An emptyDir is root's, and everyone can write in it.
  return { installer, agent, app: described(containers[0]), volume: { owner: 0, mode: 0o777 } };
}

function ofCompose() {
  const { services } = parse('compose/compose.yaml');
  const described = (service) => ({
    user: { node: 1000 }[service.user],
    isReadOnly: service.read_only,
    dropsCapabilities: service.cap_drop?.includes('ALL'),
    env: service.environment,
    mounts: service.volumes.filter((each) => !each.startsWith('.')).map((each) => each.split(':')),
  });
  const [installer, agent] = [services['install-probe'], services.agent].map((each) =>
    fromImage(described(each), each.command),
  );
  // A named volume starts as a copy of the image's folder.
  return { installer, agent, app: described(services.app), volume: { owner: image.user, mode: 0o755 } };
}

/** `within(container, words, { files, env })` gives the command that runs `words` there. */
async function podOf(description) {
  const [installed, volumes] = [newFolder(), newFolder()];
  fs.chmodSync(installed, 0o755);
  await complete(['cmake', '--install', build, '--prefix', installed]);
  for (const name of new Set(
    [description.installer, description.agent].flatMap(({ mounts }) => mounts.map(([each]) => each)),
  )) {
    fs.mkdirSync(`${volumes}/${name}`);
    fs.chmodSync(`${volumes}/${name}`, description.volume.mode);
    fs.chownSync(`${volumes}/${name}`, description.volume.owner, description.volume.owner);
  }

  function within(container, words, { files = { '/usr/local': installed }, env } = {}) {
    const top = newFolder();
    const bind = (from, to, isReadOnly) =>
      `${fs.statSync(from).isFile() ? `install -D /dev/null` : 'mkdir -p'} .${to} && mount --bind ${isReadOnly ? '-o ro ' : ''}'${from}' .${to}`;
    const steps = [
      `mount -t tmpfs -o mode=755 none ${top} && cd ${top} && mkdir -p proc var && mkdir -m 1777 tmp var/tmp`,
      'mount -t proc none proc',
      ...['/usr', '/bin', '/lib', '/lib64', '/etc'].map((folder) => bind(folder, folder, true)),
      bind('/dev', '/dev', false),
      ...Object.entries(files).map(([to, from]) => bind(from, to, true)),
      ...container.mounts.map(([name, to, isReadOnly]) => bind(`${volumes}/${name}`, to, isReadOnly)),
      ...(container.isReadOnly ? [`mount -o remount,ro ${top}`] : []),
      'umask 077 && exec chroot . "$@"',
    ];
    const variables = Object.entries({ PATH: '/usr/local/bin:/usr/bin', ...container.env, ...env });
    return [
      ...['unshare', '--pid', '--mount', '--fork', '--kill-child', 'sh', '-c', steps.join(' && '), 'sh'],
      ...['setpriv', `--reuid=${container.user}`, `--regid=${container.user}`, '--clear-groups', '--pdeathsig=KILL'],
      ...(container.dropsCapabilities ? ['--no-new-privs', '--bounding-set=-all'] : []),
      ...['env', '-i', ...variables.map(([name, value]) => `${name}=${value}`), ...words],
    ];
  }
  return { ...description, installed, volumes, within };
}

module.exports = { deploy, parse, ofKubernetes, ofCompose, podOf };
