import * as fs from 'node:fs';
import type { Command } from 'commander';
import { EXIT_CODES } from '../../../../lib/model/protocol';
import { InputError, parseMemory, quote } from '../../../../lib/model/quantities';
import { type Property, parseProperties } from '../../../../lib/model/spark/java-properties';
import { SPARK_KEYS } from '../../../../lib/model/spark/settings';
import { type SparkWarning, sizeSparkExecutor } from '../../../../lib/model/spark/sizing';
import type { Report } from '../../output/report';
import type { Terminal } from '../../output/terminal';
import { collect, notEmpty } from '../arguments';
import type { Cli } from '../cli';
import { sizingJson, sizingText } from './spark-report';

interface SparkOptions {
  readonly propertiesFile?: string;
  readonly conf?: readonly string[];
  readonly shufflePerExecutor?: string;
  readonly python?: boolean;
}

export function addSizeCommands(program: Command, { terminal, done }: Cli): void {
  program
    .command('size')
    .description("work out a job's memory; needs no AWS account")
    .command('spark')
    .description("explain the size of a Spark executor's container")
    .option('--properties-file <file>', "Spark's settings, such as conf/spark-defaults.conf", notEmpty)
    .option('--conf <key=value>', 'one setting, which wins over the file; may be repeated', collect)
    .option('--shuffle-per-executor <size>', 'the shuffle data of one executor, for a shuffle over RDMA', notEmpty)
    .option('--python', 'it is a Python application')
    .action((options: SparkOptions) => done(sizeSpark(options, terminal)));
}

function sizeSpark(options: SparkOptions, { style }: Terminal): Report {
  const { propertiesFile, conf = [], shufflePerExecutor, python } = options;
  const file = propertiesFile === undefined ? { properties: [], warnings: [] } : readSettings(propertiesFile);
  const result = sizeSparkExecutor({
    properties: [...file.properties, ...conf.map(propertyOf)],
    shufflePerExecutor: shufflePerExecutor === undefined ? undefined : parseShuffleSize(shufflePerExecutor),
    python,
  });
  const sizing = { ...result, warnings: [...file.warnings, ...result.warnings] };
  return { exitCode: EXIT_CODES.done, json: sizingJson(sizing), text: sizingText(sizing, style) };
}

function parseShuffleSize(text: string): number {
  if (Number.parseFloat(text) !== 0) return parseMemory(text);
  throw new InputError('--shuffle-per-executor is zero; give a size such as 10g, or leave it out to size without RDMA');
}

function propertyOf(setting: string): Property {
  const at = setting.indexOf('=');
  if (at > 0) return { key: setting.slice(0, at), value: setting.slice(at + 1), origin: '--conf' };
  throw new InputError(`--conf ${quote(setting)} is not a setting; write it like ${SPARK_KEYS.heap}=4g`);
}

function readSettings(file: string): { properties: Property[]; warnings: SparkWarning[] } {
  const text = readText(file);
  const properties = parseProperties(text, file);
  const warnings: SparkWarning[] = [];
  if (!properties.some(({ key }) => key.startsWith('spark.'))) {
    warnings.push({ code: 'noSettings', message: `${file} sets nothing that starts with "spark."; check the file` });
  }
  const marked = Object.values(SPARK_KEYS).find((key) => key === properties[0]?.key && text.startsWith(`\uFEFF${key}`));
  if (marked) {
    warnings.push({
      code: 'byteOrderMark',
      message: `${file}:1: ${marked} is counted, but Java takes the byte order mark before it for part of the key; save the file without the mark`,
    });
  }
  return { properties, warnings };
}

function readText(file: string): string {
  let text: string;
  try {
    text = fs.readFileSync(file, 'utf8');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new InputError(
      `--properties-file ${quote(file)} cannot be read (${code}); give the path of a spark-defaults.conf`,
    );
  }
  if (!text.includes('\0')) return text;
  throw new InputError(`${file} is UTF-16 or not text, and Spark would find no setting in it; save it as UTF-8`);
}
