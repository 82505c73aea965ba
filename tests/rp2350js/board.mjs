// One emulated Pico or Pico 2, for js_chip.py. Each line on stdin is a JSON request, and gets a line on stdout.
// Arguments: the chip ("RP2040" or "RP2350"), a UF2 image, and the cycles that a miss of the flash cache costs.

import { readSync, writeSync } from 'node:fs';
import { GPIOPinState, RP2040, RP2350, USBCDC } from 'rp2350js';

const [chipName, image, missCycles] = process.argv.slice(2);
const isRP2350 = chipName === 'RP2350';
const FLASH = 0x10000000;
const PACKET_NS = 125e3; // 512 kB/s, about what full-speed USB gives a serial port
const ADC_PINS = [26, 27, 28];

let mcu, core, cdc, romCalls;
let poweredAt = 0; // each power-up has a new chip, whose clock starts at 0
let toHost = [], toBoard = [], deafUntil = 0;
let watched = 0, strobePin = -1, edges = [];
let resetDue = false, misses = 0;

const now = () => poweredAt + mcu.clock.nanos;
const registers = () => (isRP2350 ? core.regs.r : core.registers);
const pinsWhere = (test) => mcu.gpio.slice(0, 30).reduce((mask, pin, number) => mask | (test(pin) << number), 0);
const highPins = () => pinsWhere((pin) => pin.value === GPIOPinState.High);

function powerUp() {
  const before = mcu;
  if (before) poweredAt = now();
  mcu = isRP2350 ? new RP2350({ coreArch: 'arm' }) : new RP2040();
  mcu.logger = { debug() {}, info() {}, warn: onComplaint, error: onComplaint };
  mcu.clkSys = isRP2350 ? 150e6 : 125e6;
  core = mcu.core[0];
  if (before) mcu.flash.set(before.flash);
  else mcu.loadFirmware(image);
  if (!isRP2350) core.PC = FLASH;
  mcu.findPeripheral(isRP2350 ? 0x400d8000 : 0x40058000).onWatchdogTrigger = () => (resetDue = true);
  mcu.gpio.slice(0, 30).forEach((pin, number) => pin.addListener((state) => onEdge(number, state)));
  resetDue = false;
  toBoard = [];
  modelUsbHost();
  modelFlashWrites();
  modelSecondCore();
  if (+missCycles) modelFlashCache();
}

// A processor that has crashed would otherwise run on for ever. Other complaints are about unmodelled registers.
function onComplaint(_source, message) {
  if (message.includes('is not implemented yet')) throw new Error(message);
}

// Left alone, the emulator's host takes every packet in no time.
function modelUsbHost() {
  const usb = mcu.usbCtrl, complete = usb.indicateBufferReady.bind(usb);
  cdc = new USBCDC(usb);
  cdc.onSerialData = (bytes) => toHost.push(...bytes);
  usb.indicateBufferReady = (endpoint, toDevice) => {
    if (endpoint === 0 || toDevice) return complete(endpoint, toDevice);
    mcu.clock.createAlarm(() => complete(endpoint, false)).schedule(Math.max(PACKET_NS, deafUntil - now()));
  };
}

// The emulator's flash cannot be written, so the boot ROM's two functions that write it are done here.
function modelFlashWrites() {
  const halfwords = new Uint16Array(mcu.bootrom.buffer);
  const find = (name) => {
    let at = halfwords[0x14 / 2] / 2;
    const bits = (mask) => [...mask.toString(2)].filter((bit) => bit === '1').length;
    // An RP2040's entry is a name and an address. An RP2350's has flags, and then an address for each flag.
    while (halfwords[at] !== (name.charCodeAt(0) | (name.charCodeAt(1) << 8))) {
      at += isRP2350 ? 2 + bits(halfwords[at + 1]) : 2;
    }
    return halfwords[isRP2350 ? at + 2 + bits(halfwords[at + 1] & 3) : at + 1] & ~1;
  };
  const erase = (offset, count) => mcu.flash.fill(255, offset, offset + count);
  const program = (offset, source, count) => {
    for (let index = 0; index < count; index++) mcu.flash[offset + index] &= mcu.readUint8(source + index);
  };
  romCalls = new Map([[find('RE'), erase], [find('RP'), program]]);
}

// Core 1 is never run. A soft reset restarts it, and waits for the 0 that its boot ROM would then send.
function modelSecondCore() {
  const powerControl = mcu.findPeripheral(isRP2350 ? 0x40018000 : 0x40010000), coreOne = isRP2350 ? 1 << 24 : 1 << 16;
  let forcedOff = 0;
  powerControl.readUint32 = (offset) => ((offset & 0xfff) === 4 ? forcedOff : 0xffffffff);
  powerControl.writeUint32 = (offset, value) => {
    if (offset !== 4) return;
    if (forcedOff & ~value & coreOne) mcu.sio.writeUint32(0x54, 0, 1);
    forcedOff = value;
  };
}

// Both chips have 16 kB, two-way set-associative, in lines of 8 bytes. The line used longer ago is replaced.
function modelFlashCache() {
  const recent = new Int32Array(1024), older = new Int32Array(1024);
  for (const method of ['readUint8', 'readUint16', 'readUint32']) {
    const read = mcu[method].bind(mcu);
    mcu[method] = (address) => {
      if (address >>> 24 === FLASH >>> 24) {
        const line = address >>> 3, set = line & 1023;
        if (recent[set] !== line) {
          if (older[set] !== line) misses++;
          older[set] = recent[set];
          recent[set] = line;
        }
      }
      return read(address);
    };
  }
}

// The emulator moves only half of a double register. The Pico SDK cancels a timer with one, and so ran out of timers.
function moveDouble(first, second, pc) {
  if ((first & 0xff20) !== 0xed00 || (second & 0x0f00) !== 0x0b00) return false;
  const words = new Uint32Array(core.regs.s.buffer), base = first & 15, offset = (second & 255) * (first & 128 ? 4 : -4);
  const address = (base === 15 ? (pc + 4) & ~3 : core.regs.r[base]) + offset;
  for (const half of [0, 1]) {
    if (first & 16) words[2 * (second >> 12) + half] = mcu.readUint32(address + 4 * half);
    else mcu.writeUint32(address + 4 * half, words[2 * (second >> 12) + half]);
  }
  return true;
}

// It also lacks the instructions that round a float, which MicroPython's round() and floor() use.
function roundFloat(first, second) {
  const toEven = (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));
  const away = (x) => Math.sign(x) * Math.round(Math.abs(x));
  const operations = {
    0xeeb60a40: toEven, 0xeeb60ac0: Math.trunc, 0xeeb70a40: toEven,
    0xfeb80a40: away, 0xfeb90a40: toEven, 0xfeba0a40: Math.ceil, 0xfebb0a40: Math.floor,
  };
  const operation = operations[(((first & 0xffbf) << 16) | (second & 0x0fd0)) >>> 0];
  if (!operation) return false;
  const floats = core.regs.s;
  floats[((second >> 11) & 30) | ((first >> 6) & 1)] = operation(floats[((second << 1) & 30) | ((second >> 5) & 1)]);
  return true;
}

// It ignores the two-register instructions of the GPIO coprocessor, by which MicroPython's Pin sets its outputs.
function setGpio(first, second) {
  if ((first & 0xfff0) !== 0xec40 || second & 0x0f8b) return false;
  const [low, high] = [core.regs.r[second >> 12], core.regs.r[first & 15]];
  const [PUT, XOR, SET, CLEAR] = [0, 24, 8, 16], base = second & 4 ? 0xd0000030 : 0xd0000010; // GPIO_OE or GPIO_OUT
  const operation = [PUT, XOR, SET, CLEAR][(second >> 4) & 3];
  if (!(second & 64)) mcu.writeUint32(base + operation, low);
  else if (operation === PUT) mcu.writeUint32(base + (high & 1 ? SET : CLEAR), 1 << low);
  else if (high & 1) mcu.writeUint32(base + operation, 1 << low);
  return true;
}

const MISSING = [moveDouble, roundFloat, setGpio];

// Runs one instruction, and returns its cycles.
function execute() {
  const pc = core.PC & ~1;
  if (pc < 0x8000 && romCalls.has(pc)) {
    romCalls.get(pc)(...registers());
    core.PC = registers()[14] & ~1;
  } else if (isRP2350 && pc >>> 24 === FLASH >>> 24 && !core.waiting && !core.regs.itState) {
    const first = mcu.flash16[(pc - FLASH) >> 1], second = mcu.flash16[(pc - FLASH + 2) >> 1];
    if ((first & 0xec00) === 0xec00 && MISSING.some((instruction) => instruction(first, second, pc))) {
      core.PC = pc + 4;
      return 2;
    }
  }
  const before = core.cycles;
  // `add rN, pc` comes out 2 short. MicroPython's native code has it in a function that catches exceptions.
  const opcode = pc >>> 28 === 2 ? mcu.sram[pc & 0xfffff] | (mcu.sram[(pc & 0xfffff) + 1] << 8) : 0;
  core.executeInstruction();
  if ((opcode & 0xfff8) === 0x4478 && (core.PC & ~1) === pc + 2) registers()[opcode & 7] += 2;
  core.cycles += misses * missCycles;
  misses = 0;
  return core.cycles - before;
}

function run(nanoseconds, untilOutput) {
  const end = now() + nanoseconds;
  while (now() < end && !(untilOutput && toHost.length)) {
    if (resetDue) powerUp();
    if (toBoard.length && cdc.txFIFO.empty && cdc.pendingOutReadSize) {
      const packet = toBoard.splice(0, 64);
      packet.slice(0, -1).forEach((byte) => cdc.txFIFO.push(byte));
      cdc.sendSerialByte(packet.at(-1));
    }
    const { clock, pio } = mcu, cycleNanos = 1e9 / mcu.clkSys, pause = Math.min(clock.nanos + 20e3, end - poweredAt);
    do {
      const running = pio.filter(isRunning);
      if (core.waiting && !running.length) {
        clock.tick(Math.max(cycleNanos, Math.min(clock.nanosToNextAlarm || Infinity, pause - clock.nanos)));
      } else {
        const cycles = execute();
        for (const block of running) for (let cycle = 0; cycle < cycles; cycle++) block.step();
        clock.tick(cycles * cycleNanos);
      }
    } while (clock.nanos < pause);
  }
}

const isRunning = (block) => !block.stopped;

function onEdge(number, state) {
  if ((watched >> number) & 1) edges.push([now(), number, GPIOPinState[state]]);
  if (number !== strobePin || state !== GPIOPinState.High) return;
  send({ strobe: highPins(), now: now() });
  setInputs(receive());
}

function setInputs(inputs) {
  for (const [number, high, counts] of inputs) {
    mcu.gpio[number].setInputValue(high);
    if (ADC_PINS.includes(number)) mcu.adc.channelValues[ADC_PINS.indexOf(number)] = counts;
  }
}

const requests = {
  install: ({ offset, data }) => mcu.flash.set(Buffer.from(data, 'base64'), offset),
  write: ({ data }) => void toBoard.push(...Buffer.from(data, 'base64')),
  read({ nanoseconds }) {
    run(nanoseconds, true);
    if (toHost.length) run(2e6, false); // gather some more packets, since each request is slow
    return Buffer.from(toHost.splice(0)).toString('base64');
  },
  stall({ nanoseconds }) {
    deafUntil = now() + nanoseconds;
    run(nanoseconds, false);
  },
  power_cycle: powerUp,
  wire: ({ pin }) => void (strobePin = pin),
  watch: ({ mask }) => ((watched = mask), edges.splice(0)),
  high_pins: highPins,
  machines_used: () => mcu.pio.flatMap((block) => block.machines).flatMap((each, number) => (each.cycles ? [number] : [])),
  peek: ({ address }) => mcu.readUint32(address) >>> 0,
};

const input = Buffer.alloc(1 << 16);

// Requests and replies alternate, so a read never returns more than one line.
function receive() {
  let line = '';
  while (!line.endsWith('\n')) {
    const length = readSync(0, input);
    if (!length) process.exit();
    line += input.toString('latin1', 0, length);
  }
  return JSON.parse(line);
}

function send(message) {
  writeSync(1, JSON.stringify(message) + '\n');
}

powerUp();
for (;;) {
  const request = receive();
  const result = requests[request.do](request);
  send({ result, now: now() });
}
