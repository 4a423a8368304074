// A linked module keeps its inputs, and each context links them as it loads. So it too belongs to no device.

import { join } from 'node:path';
import { cudaError } from '@cu/base';
import { JitInputType } from '@cu/driver';
import { toolchain } from '../compile/toolchain.ts';
import { checkArchive } from '../images/archive.ts';
import { type Image, layoutsOf } from '../images/image.ts';
import { type Archive, partsOf, type Source } from '../images/source.ts';
import { isFile, readCode } from '../io/files.ts';

const deviceRuntime = process.platform === 'win32' ? 'cudadevrt.lib' : 'libcudadevrt.a';
const deviceRuntimeMarks = ['__cudaCDP', 'cudaLaunchDevice'];

/** Reads and checks a file for the linker, if its name is that of an object or a library. */
export function readArchive(path: string): Archive | undefined {
  const [, object, library] = /\.(?:(o|obj)|(a|lib))$/i.exec(path) ?? [];
  if (!object && !library) return undefined;
  const bytes = readCode(path);
  checkArchive(path, bytes);
  return { name: path, type: object ? JitInputType.OBJECT : JitInputType.LIBRARY, bytes };
}

/** The source of a module that is linked from these. Its one image has no bytes, and says what the result will hold. */
export function linkedSource(inputs: readonly (Source | Archive)[]): Source {
  const parts = inputs.flatMap((input) => ('images' in input ? partsOf(input) : []));
  const archives = inputs.flatMap((input) => ('images' in input ? (input.link?.archives ?? []) : input));
  const images = parts.flatMap((part) => part.images);
  if (images.some(launchesKernels) && !archives.some(({ name }) => name.endsWith(deviceRuntime))) {
    archives.push(findDeviceRuntime());
  }
  const whole: Image = {
    kind: 'ptx',
    architecture: 0,
    suffix: '',
    bytes: new Uint8Array(),
    kernels: layoutsOf(images),
    variables: images.flatMap(({ variables }) => variables),
  };
  return {
    name: inputs.map(({ name }) => name).join(' + '),
    images: [whole],
    mangled: new Map(parts.flatMap(({ mangled }) => [...mangled])),
    aliases: new Map(parts.flatMap(({ aliases }) => [...aliases])),
    link: { parts, archives },
  };
}

function launchesKernels({ bytes: { buffer, byteOffset, byteLength } }: Image): boolean {
  return deviceRuntimeMarks.some((mark) => Buffer.from(buffer, byteOffset, byteLength).includes(mark));
}

function findDeviceRuntime(): Archive {
  const path = toolchain()
    .libraryFolders.map((folder) => join(folder, deviceRuntime))
    .find(isFile);
  // It is part of the toolkit, and unpacking its cubins for every architecture would slow each link down.
  if (path) return { name: path, type: JitInputType.LIBRARY, bytes: readCode(path) };
  throw cudaError(
    'CUDA_ERROR_FILE_NOT_FOUND',
    `Code that launches kernels from the device needs ${deviceRuntime}, which was not found.`,
    'It comes with the CUDA Toolkit. Set CUDA_HOME, or give Module.link its path as one more input.',
  );
}
